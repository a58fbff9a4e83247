"""Where the last session stopped, what has failed, and what a new one must know."""
