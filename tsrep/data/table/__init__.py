"""Reads a user's table: file → cells → header → times and numbers → a regular series."""
