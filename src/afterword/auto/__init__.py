"""What Afterword does unasked: the switches that the person owns, and the log of what was done."""
