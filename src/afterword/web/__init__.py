"""The web page: it reads forms, calls the API and renders."""
