"""The write path. Every write, by any route, passes the same checks here."""
