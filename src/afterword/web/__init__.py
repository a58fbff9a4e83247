"""The web page. It reads forms, calls the API and renders the results."""
