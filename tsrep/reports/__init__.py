"""Figures, pages and tables, made from run folders alone."""
