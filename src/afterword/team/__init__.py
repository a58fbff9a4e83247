"""Sharing a project through a hub."""
