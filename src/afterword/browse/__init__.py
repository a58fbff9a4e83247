"""Views of a project for a person to look through. Looking is never recorded in the ledger."""
