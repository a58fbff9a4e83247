"""Keeping one person's machines in step, through a folder that each of them can reach."""
