"""Following hosts' transcripts as they grow, and storing their new records as events."""
