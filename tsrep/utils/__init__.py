"""Plumbing that any part may use."""
