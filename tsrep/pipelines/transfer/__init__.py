"""SMart's source selection and transfer, built from runs."""
