"""Predicting a quantity from a whole series."""
