"""One long series, cut into the windows that forecasters learn from."""
