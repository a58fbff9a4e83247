"""Asking the optional language model, with a meter, a queue and recordings. Off until one is configured."""
