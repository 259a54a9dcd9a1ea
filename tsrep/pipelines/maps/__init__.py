"""Parametric t-SNE maps of a classifier, built from runs."""
