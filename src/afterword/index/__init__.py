"""Derived data: catalog, text index and vectors. All of it can be rebuilt from the vault."""
