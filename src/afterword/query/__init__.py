"""SQL over a project, and notebooks."""
