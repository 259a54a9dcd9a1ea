"""Masked pretraining, as TST and SMart do it."""
