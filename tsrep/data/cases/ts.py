"""Reads the .ts files of the UEA and Monash archives."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsrep.data.cases.cases import Cases, Kind, Steps, as_label, checked
from tsrep.data.lines import number, numbered_lines, numbers, on_line
from tsrep.data.notes import counted
from tsrep.errors import UsageError
from tsrep.utils.limits import MAX_VALUES

_COMMENT = ("#", "%")
_PAIR = re.compile(r"\(([^(),]*),([^(),]*)\)")
_COLON_OUTSIDE_PAIRS = re.compile(r":(?![^()]*\))")


@dataclass
class _Header:
    stamped: bool = False
    channels: int | None = None
    kind: Kind | None = None
    classes: dict[str, str] | None = None
    """The declared labels, by their lower case."""


def read_ts(file: Path, encoding: str | None, found: list[str]) -> Cases:
    """Reads the series and labels of a .ts file, and names the line of any mistake."""
    every = numbered_lines(file, encoding, found)
    lines = (each for each in every if not each[1].lstrip().startswith(_COMMENT))
    header = _read_header(lines)
    series, labels, uneven = [], [], 0
    for line_number, line in lines:
        with on_line(line_number):
            fields = _COLON_OUTSIDE_PAIRS.split(line) if header.stamped else line.split(":")
            if header.kind:
                labels.append(_label(fields, header))
            if header.stamped:
                steps, is_even = _aligned(fields)
                uneven += not is_even
            else:
                steps = _side_by_side([_values(field) for field in fields])
            series.append(checked(steps, header.channels))
            header.channels = steps.shape[1]
    if not series:
        raise UsageError("It has no series after @data.")
    note = f"{counted(uneven, 'case')} in {file.name} with uneven timestamps, taken as even steps."
    return Cases(series, labels or None, header.kind, [note] if uneven else [])


def _read_header(lines: Iterator[tuple[int, str]]) -> _Header:
    header, says_labels = _Header(), False
    for line_number, line in lines:
        tag, *words = line.split()
        with on_line(line_number):
            match tag.lower():
                case "@data" if says_labels:
                    return header
                case "@data":
                    raise ValueError("@classLabel or @targetLabel must come before @data")
                case "@timestamps":
                    header.stamped = _is_true(tag, words)
                case "@univariate" if _is_true(tag, words):
                    header.channels = 1
                case "@dimensions" | "@dimension":
                    if not "".join(words).isdecimal():
                        raise ValueError(f"{tag} needs a whole number")
                    header.channels = int(words[0])
                case "@classlabel" | "@targetlabel":
                    says_labels = True
                    if _is_true(tag, words):
                        header.kind = "classes" if tag.lower() == "@classlabel" else "values"
                        header.classes = _declared(words[1:])
                case _ if not tag.startswith("@"):
                    raise ValueError("before @data, each line is a # comment or an @ tag")
    raise UsageError("It has no @data line.")


def _is_true(tag: str, words: list[str]) -> bool:
    if not words or words[0].lower() not in ("true", "false"):
        raise ValueError(f"{tag} needs true or false")
    return words[0].lower() == "true"


def _declared(words: list[str]) -> dict[str, str]:
    labels = list(map(as_label, words))
    return {label.lower(): label for label in labels} | {label: label for label in labels}


def _label(fields: list[str], header: _Header) -> str:
    """Removes the label from the end of a line's fields, checks it and returns it."""
    text = fields.pop().strip()
    if not fields or "," in text:
        raise ValueError("it does not end with a colon and a label")
    label = as_label(text)
    if header.kind == "values" and not math.isfinite(number(label)):
        raise ValueError(f"the target is {label}")
    if header.kind == "classes" and header.classes:
        if not (known := header.classes.get(label) or header.classes.get(label.lower())):
            raise ValueError(f"the label {label[:40]!r} is not among those of @classLabel")
        return known
    return label


def _values(field: str) -> NDArray[np.float64]:
    return numbers(field.split(",") if field.strip() else [])


def _side_by_side(channels: list[NDArray[np.float64]]) -> Steps:
    """Stacks the channels as columns. A channel that ends early is missing from there on."""
    steps = _missing(max(map(len, channels)), len(channels))
    for column, values in zip(steps.T, channels, strict=True):
        column[: len(values)] = values
    return steps


def _aligned(fields: list[str]) -> tuple[Steps, bool]:
    """Returns a step for each timestamp of any channel, in order, and whether they are even."""
    pairs = [_PAIR.findall(field) for field in fields]
    if any(_PAIR.sub("", field).strip(", \t") for field in fields):
        raise ValueError("with @timeStamps true, each value is written as (time,value)")
    times = _times([time.strip() for channel in pairs for time, _ in channel])
    distinct, rows = np.unique(times, return_inverse=True)
    columns = np.repeat(np.arange(len(pairs)), list(map(len, pairs)))
    if len(np.unique(rows * len(pairs) + columns)) < len(rows):
        raise ValueError("a channel has the same timestamp twice")
    steps = _missing(len(distinct), len(pairs))
    steps[rows, columns] = numbers([value for channel in pairs for _, value in channel])
    gaps = np.diff(distinct).astype(np.float64)
    return steps, not len(gaps) or gaps.max() < 1.5 * gaps.min()  # months differ a little


def _times(texts: list[str]) -> NDArray[Any]:
    times = pd.to_numeric(pd.Series(texts), errors="coerce")
    if times.isna().any():
        times = pd.to_datetime(pd.Series(texts), format="ISO8601", utc=True, errors="coerce")
        times = times.dt.tz_localize(None)
    if times.isna().any():
        bad = texts[int(times.isna().argmax())][:40]
        raise ValueError(f"{bad!r} is neither a number nor a time such as 2024-01-31 12:00:00")
    return times.to_numpy()


def _missing(steps: int, channels: int) -> Steps:
    if steps * channels > MAX_VALUES:
        raise ValueError(f"{steps:,} steps of {channels:,} channels exceed the limit")
    return np.full((steps, channels), np.nan)
