"""The read path: a question, a pool of candidates, their ranking, a verdict and a pack."""
