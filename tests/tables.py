"""A clean table, and what the tests of its reader share."""

import numpy as np
import pandas as pd


def clean(step="6h", rows=80, start="2024-03-01"):
    random = np.random.default_rng(0)
    columns = {
        "load": random.normal(0, 3000, rows).round(2),
        "T °C": random.normal(20, 3, rows).round(3),
        "visits": random.integers(900, 5000, rows),
    }
    return pd.DataFrame(columns, pd.date_range(start, periods=rows, freq=step, name="timestamp"))


def assert_holds(series, table):
    assert series.columns == list(table.columns)
    np.testing.assert_array_equal(series.values, table.to_numpy(float))
    assert series.times.tolist() == table.index.tolist()
    assert len(series.gaps) == 0


def said(series):
    return "\n".join(series.notes)


def with_line(table, place, line):
    lines = table.to_csv().splitlines()
    return "\n".join([*lines[:place], line, *lines[place:]])


def dated(table, values, name="date"):
    return table.set_axis(pd.Index(values, name=name))


def unix_times(table):
    return table.index.as_unit("s").astype(int)
