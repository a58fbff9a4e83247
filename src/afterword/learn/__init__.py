"""Turning what is stored into something better."""
