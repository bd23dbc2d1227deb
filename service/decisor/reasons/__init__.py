"""Reasons for decisions, found the same way for every kind: change one thing and score again."""
