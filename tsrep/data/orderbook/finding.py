"""Tells order books from other data, and finds their files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tsrep.data.files import data_root, files_below
from tsrep.data.location import Location
from tsrep.data.orderbook.lobster import looks_like_lobster
from tsrep.errors import UsageError

FI2010 = "FI-2010"
_FI2010_HOME = "https://etsin.fairdata.fi/dataset/73eb48d7-4dbc-4a10-a52a-da745b47a649"
_SEVEN_DAYS = "Train_Dst_*_CF_7.txt"
_PUBLISHED = "Train_Dst_NoAuction_ZScore_CF_7.txt"


@dataclass(frozen=True)
class BookFiles:
    """An order book's name, format and files."""

    name: str
    layout: Literal["FI-2010", "LOBSTER"]
    files: list[Path]
    """LOBSTER's days in order, or the one file that stands for FI-2010."""


def find_books(location: Location, *, is_expected: bool = False) -> BookFiles | None:
    """Finds the order book that `data.*` refers to, or returns None for any other data.

    A single file must look like one, unless one `is_expected`.
    """
    if location.path is None:
        if location.name != FI2010:
            return None
        root = data_root(location.root)
        if not (found := _fi2010_below(root)):
            raise UsageError(f"There is no {_SEVEN_DAYS} below {root}. Get it from {_FI2010_HOME}")
        return found
    path = Path(location.path)
    if not path.is_dir():
        if path.suffix.lower() == ".txt" and (is_expected or "_Dst_" in path.name):
            return BookFiles(FI2010, "FI-2010", [path])
        if path.suffix.lower() == ".csv" and (is_expected or looks_like_lobster(path)):
            return BookFiles(path.stem.partition("_")[0], "LOBSTER", [path])
        return None
    if not (days := sorted(path.glob("[!.]*orderbook*.csv"))):
        return _fi2010_below(path)
    # LOBSTER's names start with the ticker and the date.
    prefixes = [day.name.split("_")[:2] for day in days]
    tickers, dates = {each[0] for each in prefixes}, {each[-1] for each in prefixes}
    if len(tickers) > 1 or len(dates) < len(days):
        raise UsageError(f"{path} must hold one stock's order books, and one file for each day.")
    return BookFiles(tickers.pop(), "LOBSTER", days)


def _fi2010_below(root: Path) -> BookFiles | None:
    found = sorted(file for file in files_below(root) if file.match(_SEVEN_DAYS))
    found = [file for file in found if file.name == _PUBLISHED] or found
    if len(found) > 1:
        raise UsageError(f"Choose one with data.path: {', '.join(map(str, found))}.")
    return BookFiles(FI2010, "FI-2010", found) if found else None
