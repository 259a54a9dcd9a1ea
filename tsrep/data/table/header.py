"""Tells the header from the titles above it and the data below it."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsrep.data import notes
from tsrep.data.table.dates import is_date
from tsrep.data.table.names import ID_NAMES, LABEL_NAMES, is_time_name
from tsrep.data.table.numbers import as_one_column, is_missing, is_number
from tsrep.errors import UsageError

_SAMPLE_ROWS, _SAMPLE_COLUMNS = 100, 50


def with_header(lines: pd.DataFrame, found: list[str]) -> pd.DataFrame:
    """Returns the data rows under their names, without empty rows or nameless empty columns."""
    filled = pd.DataFrame(
        (as_one_column(lines) != "").to_numpy().reshape(lines.shape, order="F"),
        lines.index,
        lines.columns,
    )
    blank = ~filled.any(axis=1)
    if blank.all():
        raise UsageError("It is empty.")
    if blank.any() or not filled.any().all():
        lines = lines.loc[~blank, filled.any()]
    start = _first_data_row(lines.iloc[:_SAMPLE_ROWS, _ends_of(lines.shape[1])])
    body = lines[start:]
    # As one block of objects, since the few rows above the data may be thousands of columns wide.
    above = pd.DataFrame(lines[:start].to_numpy(object), lines.index[:start], lines.columns, object)
    if len(empty := blank[blank].loc[body.index[0] : body.index[-1]]):
        found.append(
            f"Skipped {notes.counted(len(empty), 'empty row')}: {notes.rows(empty.index)}."
        )

    has_values = filled.loc[body.index, body.columns].any()
    header = _header_row(above.loc[:, has_values])
    if len(skipped := above.index.difference([header])):
        found.append(f"Skipped the text above the data: {notes.rows(skipped)}.")
    if header is None:
        found.append("There is no header, so the columns are numbered.")
        return body.set_axis([f"column{int(number) + 1}" for number in body.columns], axis=1)

    titles = pd.Series(above.loc[[header]].to_numpy()[0], above.columns, "str")
    if not titles.iloc[-1] and all(titles.iloc[:-1]) and _has_row_numbers(body):
        titles = titles.shift(fill_value="")  # R leaves out the heading of its row numbers
    for column in body.columns[1:][titles[1:] == ""]:  # the first is often a nameless index
        if len(stray := body.index[body[column] != ""]):
            raise UsageError(
                f"Column {int(column) + 1} has no name in row {header}, but has values in "
                f"{notes.rows(stray)}.\nName it. If a decimal comma has split a number, quote the "
                "numbers or set data.decimal=comma."
            )
    kept = body.loc[:, (titles != "") | has_values]
    # An apostrophe keeps a name such as "=a" from being run by a spreadsheet.
    return kept.set_axis(titles[kept.columns].str.replace(r"^'([=+@-])", r"\1", regex=True), axis=1)


def _ends_of(width: int) -> NDArray[np.int64]:
    """Returns the places of the first and last columns, which are enough to judge a wide table."""
    places = np.arange(width)
    return places[(places < _SAMPLE_COLUMNS) | (places >= width - _SAMPLE_COLUMNS)]


def _first_data_row(sample: pd.DataFrame) -> int:
    """Returns the position of the first row of data.

    Such a row has dates where the rows below do or, without dates, no words among the numbers.
    """
    cells = pd.Series(sample.to_numpy().ravel(), dtype="str")
    filled = ~is_missing(cells).to_numpy().reshape(sample.shape)
    number = is_number(cells).to_numpy().reshape(sample.shape)
    date = is_date(cells).to_numpy().reshape(sample.shape)

    def columns_of(kind: NDArray[np.bool_]) -> NDArray[np.bool_]:
        below = len(sample) // 2
        return 2 * kind[below:].sum(0) > filled[below:].sum(0)

    dated, numeric = columns_of(date), columns_of(number)
    if not numeric.any() and not dated.any():
        raise UsageError(
            "No column holds numbers. Cells must be separated by commas, semicolons, tabs or bars, "
            f"and the data must start within {_SAMPLE_ROWS // 2} rows."
        )
    if dated.any():
        # The unbroken run of dated rows that holds the first number; they may start with none.
        has_date = np.asarray(date[:, dated].any(1))
        anchors = np.flatnonzero(has_date & number.any(1))
        anchor = anchors[0] if len(anchors) else np.flatnonzero(has_date)[-1]
        return int(np.flatnonzero(~has_date[:anchor]).max(initial=-1)) + 1
    words = (filled & ~number)[:, numeric].any(1)
    has_numbers = 2 * number[:, numeric].sum(1) >= numeric.sum()
    first = int((~words & has_numbers).argmax())
    # Several rows with numbers are data even with a word among them, such as another kind of ID.
    top = int(np.flatnonzero(~has_numbers[:first]).max(initial=-1)) + 1
    is_below_names = first > top > 0 and filled[top - 1].sum() >= filled[top].sum() - 1
    if first - top > 1 or is_below_names:
        return top or 1
    names_a_role = sample.iloc[0].str.casefold().isin([*ID_NAMES, *LABEL_NAMES]).any()
    is_header = first == 0 and (names_a_role or _numbers_are_names(sample.loc[:, numeric]))
    return 1 if is_header and len(sample) > 1 else first


def _numbers_are_names(sample: pd.DataFrame) -> bool:
    """Returns whether a first row of whole numbers is a header.

    pandas names columns 0, 1, 2, and sensors have whole numbers above fractional readings.
    """
    titles = sample.iloc[0][lambda row: row != ""]
    if len(sample) < 2 or not titles.str.fullmatch(r"\d+").all() or not titles.is_unique:
        return False
    first = list(titles[: _SAMPLE_COLUMNS - 1])
    counting = len(first) > 1 and first == [str(n) for n in range(len(first))]
    return counting or bool(sample[1:][titles.index].stack().str.contains(r"[.,]").mean() > 0.5)


def _has_row_numbers(body: pd.DataFrame) -> bool:
    numbers = body.iloc[:_SAMPLE_ROWS, 0].tolist()
    return body.shape[1] > 2 and numbers == [str(row + 1) for row in range(len(numbers))]


def _header_row(above: pd.DataFrame) -> int | None:
    """Returns the row with the most distinct names, or None if there is no header.

    In a tie it is the first that names a time, or else the last.
    """
    names = pd.Series([len(set(row) - {""}) for row in above.to_numpy()], above.index, int)
    if above.empty or 2 * (above != "").sum(axis=1).max() < above.shape[1]:
        return None
    timed = pd.Series([any(map(is_time_name, row)) for row in above.to_numpy()], above.index)
    # A header often leaves its index nameless.
    names += (above.iloc[:, 0] == "") & (above.index == above.index[0])
    return max(above.index, key=lambda row: (names[row], timed[row], -row if timed[row] else row))
