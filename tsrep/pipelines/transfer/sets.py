"""The data sets of a job, known by their training files alone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from tsrep.data.cases.archive import CaseSet, find_listed
from tsrep.data.cases.cases import Kind
from tsrep.data.cases.settings import is_path
from tsrep.errors import UsageError


@dataclass(frozen=True)
class DataSet:
    """A target or a candidate source, described from its training file alone."""

    listed: str
    """The name or path that the config has."""
    files: CaseSet = field(compare=False)
    checksum: str
    channels: int
    kind: Kind | None
    patterns: tuple[str, ...]
    """The patterns in `related` that its name matches."""

    @property
    def family(self) -> str:
        """The first pattern in `related` that it matches, or else its own name."""
        return self.patterns[0] if self.patterns else self.name

    @property
    def marks(self) -> set[str]:
        """Its name, checksum and patterns. Sets that share any of these may share series."""
        return {self.name, self.checksum, *self.patterns}

    @property
    def name(self) -> str:
        """The set's name, without any path."""
        return self.files.name

    @property
    def location(self) -> dict[str, str | None]:
        """The values of `data.name` and `data.path` that load it."""
        name, path = (None, self.listed) if is_path(self.listed) else (self.listed, None)
        return {"name": name, "path": path}

    @property
    def goals(self) -> tuple[str, ...]:
        """The tasks that it can be fine-tuned for: regression, and classification with classes."""
        return ("classify", "regress") if self.kind in ("classes", "integers") else ("regress",)


def read_set(listed: str, root: str | None, related: Sequence[str]) -> DataSet:
    """Finds a set by its name or path, and describes it from its training file."""
    files = find_listed(listed, root)
    cases = files.train()
    patterns = tuple(each for each in related if fnmatchcase(files.name, each))
    kind = cases.kind if len(set(cases.labels or ())) > 1 else None
    return DataSet(listed, files, files.checksum(test=False), cases.channels, kind, patterns)


def unrelated(sets: Iterable[DataSet], to: Sequence[DataSet]) -> list[DataSet]:
    """Returns those of the sets that share no mark with any set in `to`."""
    return [each for each in sets if all(each.marks.isdisjoint(other.marks) for other in to)]


def check_distinct(sets: Sequence[DataSet]) -> None:
    """Raises an error if two sets have the same name or the same series."""
    for number, one in enumerate(sets):
        for other in sets[:number]:
            if one.name == other.name or one.checksum == other.checksum:
                raise UsageError(
                    f"{other.listed} and {one.listed} have the same name or the same series. "
                    "List each set only once."
                )
