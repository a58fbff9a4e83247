"""The inbox: all that waits for a person, in one queue."""
