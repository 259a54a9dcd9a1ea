"""Finds a set's TRAIN and TEST files, by name or by path, and reads them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from tsrep.data.cases.cases import Cases, Steps
from tsrep.data.cases.npz import read_npz
from tsrep.data.cases.settings import CaseConfig, is_path
from tsrep.data.cases.synthetic import is_synthetic, synthetic_cases
from tsrep.data.cases.tables import read_labelled_table
from tsrep.data.cases.ts import read_ts
from tsrep.data.cases.tsv import has_header, read_tsv
from tsrep.data.codes import without_codes
from tsrep.data.files import data_root, files_below
from tsrep.data.location import Location, label_of
from tsrep.data.table.cells import SUFFIXES
from tsrep.data.text import reading
from tsrep.errors import UsageError, closest
from tsrep.utils.digests import digest, sha256_of

_ARCHIVE = "https://timeseriesclassification.com/aeon-toolkit"
# Where a set comes in several formats, the first is used.
_FORMATS = (".tsv", ".ts", ".npz", *(suffix for suffix in SUFFIXES if suffix != ".tsv"))
_PART = re.compile(
    rf"(.*?_?)(TRAIN|TEST)(?:\.csv|\.tsv)?({'|'.join(map(re.escape, _FORMATS))})", re.IGNORECASE
)


@dataclass(frozen=True)
class CaseSet:
    """A named set's training and test files. A generated set has no files."""

    name: str
    train_file: Path | None = None
    test_file: Path | None = None
    is_named: bool = True
    options: CaseConfig = field(default_factory=CaseConfig)
    """How its files are read."""

    def train(self) -> Cases:
        """Reads or generates the training series."""
        return self._read(self.train_file, test=False)

    def test(self) -> Cases | None:
        """Reads or generates the test series, or returns None if there is no test file."""
        if self.train_file and not self.test_file:
            return None
        return self._read(self.test_file, test=True)

    def checksum(self, *, test: bool) -> str:
        """Returns a checksum of the training file and, if `test`, of the test file too."""
        files = filter(None, [self.train_file, self.test_file if test else None])
        return digest(" ".join(map(sha256_of, files)) or self.name)

    def _read(self, file: Path | None, test: bool) -> Cases:
        options = self.options
        if self.is_named and options.missing is None:  # the archives are read as published
            options = replace(options, missing=[])
        cases = (
            read_cases(file, options, needs_labels=not test)
            if file
            else synthetic_cases(self.name, test=test)
        )
        if self.is_named and cases.kind == "integers":  # the archives' whole numbers are classes
            return replace(cases, kind="classes")
        return cases


def find_set(location: Location) -> CaseSet:
    """Finds the files of the set that `data.name` or `data.path` refers to."""
    if location.path is not None:
        files = _by_path(Path(location.path))
    else:
        files = _by_name(str(location.name), data_root(location.root))
    return replace(files, options=location) if isinstance(location, CaseConfig) else files


def find_listed(name_or_path: str, root: str | None) -> CaseSet:
    """Finds the files of a set that is listed by name or path, and refuses a test file."""
    if _part(Path(name_or_path)) == "TEST":
        raise UsageError(f"{name_or_path} is a test file, and those are never trained on.")
    if is_path(name_or_path):
        return _by_path(Path(name_or_path))
    return _by_name(name_or_path, data_root(root))


def names_below(root: Path) -> list[str]:
    """Returns the sorted names of the sets that have a training file below `root`."""
    return sorted({_set_name(file) for file in _training_files(root)})


def read_cases(
    file: Path, options: CaseConfig | None = None, *, needs_labels: bool = True
) -> Cases:
    """Reads one file of series, in the format that its extension names.

    Unless it `needs_labels`, a table may lack the column that the options name for them.
    """
    options, suffix = options or CaseConfig(), file.suffix.lower()
    found: list[str] = []
    with reading(file):
        if suffix not in _FORMATS:
            raise UsageError(f"Separate series are read from these files: {', '.join(_FORMATS)}.")
        if suffix == ".npz":
            cases = read_npz(file)
        elif suffix == ".ts":
            cases = read_ts(file, options.encoding, found)
        elif suffix == ".tsv" and not has_header(file, options.encoding):
            cases = read_tsv(file, options.encoding, found)
        else:
            return read_labelled_table(file, options, needs_labels=needs_labels)
        return replace(cases, series=_without_codes(cases, options), notes=[*cases.notes, *found])


def _without_codes(cases: Cases, options: CaseConfig) -> list[Steps]:
    stops = np.cumsum([len(each) for each in cases.series])
    values, doubt = without_codes(np.concatenate(cases.series), None, options.missing)
    if doubt:
        raise doubt.refusal(f"series {stops.searchsorted(doubt.row, side='right') + 1}")
    return np.split(values, stops[:-1])


def _by_path(path: Path) -> CaseSet:
    if path.is_file():
        return _with_test(path, is_named=False)
    if not path.is_dir():
        raise UsageError(f"There is no file or folder {path}.")
    files = list(filter(_is_training, path.iterdir()))
    if len({_set_name(file) for file in files}) != 1:
        raise UsageError(
            f"{path} must hold one set's files, such as NAME_TRAIN.ts and NAME_TEST.ts (or .csv, "
            f".tsv, .npz), but has {len(files)} TRAIN files. data.path may also name the training "
            "file."
        )
    return _with_test(_preferred(files)[0], is_named=False)


def _by_name(name: str, root: Path) -> CaseSet:
    if is_synthetic(name):
        return CaseSet(name)
    if not (files := _preferred(f for f in _training_files(root) if _set_name(f) == name)):
        raise UsageError(
            f"There is no {name}_TRAIN.tsv or .ts below {root}.{closest(name, names_below(root))}\n"
            f"Unzip {_ARCHIVE}/{name}.zip there, or set data.root or $TSREP_DATA to a folder that "
            "holds the set."
        )
    if len(set(map(sha256_of, files))) > 1:
        raise UsageError(
            f"Different files are named {files[0].name}: {', '.join(map(str, files))}.\n"
            "Choose one with data.path."
        )
    return _with_test(files[0], is_named=True)


def _with_test(train: Path, *, is_named: bool) -> CaseSet:
    if not _is_training(train):
        return CaseSet(label_of(train.name), train, None, is_named)
    name = _set_name(train)
    tests = [f for f in train.parent.iterdir() if _part(f) == "TEST" and _set_name(f) == name]
    alike = [file for file in tests if file.suffix == train.suffix] or _preferred(tests)
    return CaseSet(name or train.parent.name, train, alike[0] if alike else None, is_named)


def _training_files(root: Path) -> Iterable[Path]:
    return filter(_is_training, files_below(root))


def _preferred(files: Iterable[Path]) -> list[Path]:
    """Returns only the files in the most preferred of their formats, sorted."""
    files = sorted(files)
    suffix = min((file.suffix.lower() for file in files), key=_FORMATS.index, default=None)
    return [file for file in files if file.suffix.lower() == suffix]


def _part(file: Path) -> str | None:
    """Returns "TRAIN" or "TEST" as the file's name says, or None for any other file."""
    match = _PART.fullmatch(file.name)
    return match[2].upper() if match and not file.name.startswith(".") else None


def _is_training(file: Path) -> bool:
    return _part(file) == "TRAIN"


def _set_name(file: Path) -> str:
    return _PART.sub(r"\1", file.name).removesuffix("_")
