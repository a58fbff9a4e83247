"""Events into pieces of work, each with how it ended. Pure functions, which the index and the packs use."""
