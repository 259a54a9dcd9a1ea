"""Forecasting the future of a window from its past."""
