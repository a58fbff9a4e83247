"""The methods of `Memory`, by topic. They check their arguments and call the rest of `api`."""
