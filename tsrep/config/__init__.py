"""Recipes, overrides and the keys that all tasks share. Nothing here imports torch."""
