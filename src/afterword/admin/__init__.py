"""Looking after a whole home: setup, checks, backups, erasure and background jobs; and replay."""
