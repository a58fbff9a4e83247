"""Answering the hosts' hooks."""
