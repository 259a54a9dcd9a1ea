"""Reads a sheet of an .xlsx file as the text that a CSV file of it would hold."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import ZipFile

from tsrep.data import notes
from tsrep.data.text import check_unpacked
from tsrep.errors import UsageError, check_choice


def sheet_rows(file: Path, name: str | None) -> Iterator[list[str]]:
    """Yields the rows of the named sheet, or else of the only visible one with data."""
    import openpyxl  # which is slow to import

    with ZipFile(file) as archive:
        check_unpacked(sum(member.file_size for member in archive.infolist()))
    try:
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
            if name is None:
                visible = (each for each in book.worksheets if each.sheet_state == "visible")
                filled = [each.title for each in visible if any(map(any, _rows(each)))]
                if len(filled) != 1:
                    choice = f"Choose a sheet with data.sheet: {notes.names(filled)}."
                    raise UsageError(choice if filled else "It is empty.")
                [name] = filled
            check_choice("sheet", name, [each.title for each in book.worksheets])
            yield from _rows(book[name])
    except (KeyError, ParseError) as error:
        raise UsageError("It is not a workbook, or it is damaged.") from error


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # which some programs state wrongly
    for row in sheet.iter_rows(values_only=True):
        yield ["" if cell is None else str(cell).removesuffix(" 00:00:00") for cell in row]
