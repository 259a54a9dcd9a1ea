import numpy as np
import pandas as pd

from tsrep.data.series import Series
from tsrep.data.splits import Split
from tsrep.data.steps import Step


def small_series(values=None, split=(200, 103, 103)):
    """With a horizon of 3, validation and test have 101 windows each."""
    if values is None:
        values = np.random.default_rng(0).normal(size=(sum(split), 2)).cumsum(0)
    columns = [f"channel{number}" for number in range(values.shape[1])]
    times = pd.date_range("2020-01-01", periods=len(values), freq="h")
    return Series("small", columns, values, times, Step.of(times), Split(*split))


def write_benchmark(file, rows, channels, step="W"):
    values = np.random.default_rng(0).normal(size=(rows, channels)).cumsum(0).round(3)
    table = pd.DataFrame(values, pd.date_range("2002-01-01", periods=rows, freq=step, name="date"))
    table = table.rename(columns=str).rename(columns={str(channels - 1): "OT"})
    file.parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(file)
    return table
