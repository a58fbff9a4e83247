"""Words: the terms of a text, and which of them say what it is about."""
