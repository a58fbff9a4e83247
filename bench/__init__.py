"""Benchmarks, and the program that fits the shipped weights. docs/benchmarks.md has the method."""
