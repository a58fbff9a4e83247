"""An open home, the context of one call, the table of its stores, and the launcher of background jobs."""
