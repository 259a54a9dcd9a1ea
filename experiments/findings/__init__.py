"""The tests that `conf/studies/geometry.yaml` writes down, on the runs of that sweep."""
