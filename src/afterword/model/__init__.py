"""Plain typed records, settings and errors. No I/O beyond reading the settings."""
