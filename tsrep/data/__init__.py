"""Readers, splits, scaling and data modules."""
