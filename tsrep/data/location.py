"""The `data.*` keys that say where the data is, whatever the task."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from tsrep.errors import UsageError
from tsrep.utils.settings import Effect, setting


@dataclass
class Location:
    """The keys that name a data set or give its path."""

    name: str | None = setting(None, Effect.DATA, checksummed=True)
    """A data set's name, as `tsrep list` shows them; by default the task's usual set."""
    path: str | None = setting(None, Effect.DATA, checksummed=True)
    """The file or folder of your own data, in place of a named set."""
    root: str | None = setting(None, Effect.NONE, inherited="always")
    """Where named sets are looked for; by default $TSREP_DATA, else the user's cache folder."""

    effect: ClassVar[Effect] = Effect.DATA
    usual_name: ClassVar[str]
    """The set to use when there is neither a name nor a path."""

    @property
    def label(self) -> str:
        """The data's name for display: the set's, or else the file's."""
        return self.name or label_of(self.path or "")

    def complete(self) -> None:
        """Fills in the defaults that depend on other keys, and checks the values.

        This is not `__post_init__`, which would also run on the defaults, before any override.
        """
        self.path, self.root = absolute(self.path), absolute(self.root)
        if self.path is None:
            self.name = self.usual_name if self.name is None else self.name
        elif self.name is not None:
            raise UsageError("Set data.name or data.path, not both.")

    def check_path(self) -> None:
        """Refuses a path that leads nowhere, which takes no reader and so no slow import."""
        # `Path.exists` would raise on a name that is too long.
        if self.path is not None and not os.path.exists(self.path):  # noqa: PTH110
            raise UsageError(f"Cannot read {self.path}. There is no such file.")


def label_of(path: str) -> str:
    """Returns a file's name without its extension or a trailing _TRAIN."""
    return Path(path).stem.removesuffix(".csv").removesuffix("_TRAIN")


def absolute(path: str | None) -> str | None:
    """Returns the path made absolute, so that a run can be resumed or measured from any folder."""
    return str(Path(path).expanduser().absolute()) if path else path
