"""Measuring whether memory helps, and which ranking helps most."""
