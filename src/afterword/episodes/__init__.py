"""Pure functions that divide events into episodes and find how each ended, for the index and the packs."""
