"""The data sets that are known by name."""

from dataclasses import dataclass

from tsrep.data.splits import Split, split_by_shares
from tsrep.errors import unknown

SYNTHETIC = "synthetic"

_ETT_FILES = "https://raw.githubusercontent.com/zhouhaoyi/ETDataset/main/ETT-small"
COLLECTION = "https://huggingface.co/datasets/thuml/Time-Series-Library"


@dataclass(frozen=True)
class Benchmark:
    """A published forecasting data set: its file name, shape and split."""

    file: str
    rows: int
    channels: int
    split: Split
    url: str | None = None
    sha256: str | None = None
    """The checksum of the file at `url`."""


def _ett(name: str, rows_per_hour: int, sha256: str) -> Benchmark:
    month = 30 * 24 * rows_per_hour
    split = Split(12 * month, 4 * month, 4 * month)
    file = f"{name}.csv"
    return Benchmark(file, 17_420 * rows_per_hour, 7, split, f"{_ETT_FILES}/{file}", sha256)


def _by_shares(file: str, rows: int, channels: int) -> Benchmark:
    return Benchmark(file, rows, channels, split_by_shares(rows))


BENCHMARKS = {
    "ETTh1": _ett("ETTh1", 1, "f18de3ad269cef59bb07b5438d79bb3042d3be49bdeecf01c1cd6d29695ee066"),
    "ETTh2": _ett("ETTh2", 1, "a3dc2c597b9218c7ce1cd55eb77b283fd459a1d09d753063f944967dd6b9218b"),
    "ETTm1": _ett("ETTm1", 4, "6ce1759b1a18e3328421d5d75fadcb316c449fcd7cec32820c8dafda71986c9e"),
    "ETTm2": _ett("ETTm2", 4, "db973ca252c6410a30d0469b13d696cf919648d0f3fd588c60f03fdbdbadd1fd"),
    "weather": _by_shares("weather.csv", 52_696, 21),
    "electricity": _by_shares("electricity.csv", 26_304, 321),
    "traffic": _by_shares("traffic.csv", 17_544, 862),
    "exchange_rate": _by_shares("exchange_rate.csv", 7_588, 8),
    "illness": _by_shares("national_illness.csv", 966, 7),
}

NAMES = (*BENCHMARKS, SYNTHETIC)


def check_name(name: str) -> None:
    """Raises a `UsageError` unless a forecasting data set has this name."""
    if name not in NAMES:
        raise unknown("data set", name, NAMES)


def usual_window(name: str | None) -> tuple[int, int]:
    """Returns the lookback and the shortest horizon of the set's published results."""
    return (36, 24) if name == "illness" else (96, 96)
