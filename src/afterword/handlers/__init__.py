"""What Afterword does at each of a host's hook events."""
