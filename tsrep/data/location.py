"""The `data.*` keys that say where the data is, whatever the task."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from tsrep.errors import UsageError
from tsrep.utils.settings import Effect, setting


@dataclass
class Location:
    name: str | None = setting(None, Effect.DATA, checksummed=True)
    path: str | None = setting(None, Effect.DATA, checksummed=True)
    """Data of the user's, in place of a named set."""
    root: str | None = setting(None, Effect.NONE, inherited="always")
    """Where named sets are looked for; by default $TSREP_DATA, else the user's cache folder."""

    effect: ClassVar[Effect] = Effect.DATA
    usual_name: ClassVar[str]
    """The set to use when there is neither a name nor a path."""

    @property
    def label(self) -> str:
        return self.name or label_of(self.path or "")

    def complete(self) -> None:
        """Not `__post_init__`, which would also run on the defaults, before any override."""
        self.path, self.root = absolute(self.path), absolute(self.root)
        if self.path is None:
            self.name = self.usual_name if self.name is None else self.name
        elif self.name is not None:
            raise UsageError("Set data.name or data.path, not both.")


def label_of(path: str) -> str:
    return Path(path).stem.removesuffix("_TRAIN")


def absolute(path: str | None) -> str | None:
    """So that a run can be resumed or measured from any folder."""
    return path and str(Path(path).expanduser().absolute())
