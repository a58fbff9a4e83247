"""Calls to a language model: metered, queued, recorded and replayed. Off until one is configured."""
