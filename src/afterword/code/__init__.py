"""Knowledge of the code: its graph, the memories that are about its symbols, and its wiki."""
