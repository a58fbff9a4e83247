"""Changing a host's settings files, with the person's comments and layout kept."""
