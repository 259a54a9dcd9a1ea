"""The geometry paper's three findings, checked on the runs of a sweep."""
