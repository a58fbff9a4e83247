"""The index: a catalog, a text index and vectors. All of it can be rebuilt from the vault."""
