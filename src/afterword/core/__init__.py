"""What every other package builds on: records, settings, errors, and safe use of files and SQLite."""
