"""Exact nearest-neighbour search, and the two rules that rest on it."""
