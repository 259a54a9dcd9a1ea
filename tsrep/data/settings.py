"""The `data.*` keys."""

import math
from dataclasses import dataclass
from pathlib import Path

from tsrep.data.catalogue import check_name, usual_window
from tsrep.data.table.options import TableOptions
from tsrep.errors import UsageError, at_least


@dataclass
class DataConfig(TableOptions):
    name: str | None = None
    path: str | None = None
    """A file of the user's, in place of a named set. With neither, the data is ETTh1."""
    root: str | None = None
    """Where named sets are looked for; by default $TSREP_DATA, else the user's cache folder."""
    lookback: int | None = None
    horizon: int | None = None
    """Both default to the data set's published ones."""
    batch_size: int = 32
    channels: list[str] | None = None
    """The columns to use; by default all."""
    target: str | None = None
    """The one column to forecast and score; by default all."""
    split: list[float] | None = None
    """Shares for training, validation and test; by default as published, or 0.7, 0.1, 0.2."""

    @property
    def label(self) -> str:
        return self.name or Path(self.path or "").stem

    def complete(self) -> None:
        """Not `__post_init__`, which would also run on the defaults, before any override."""
        # Absolute, so that a run can be resumed or measured from any folder.
        self.path, self.root = (
            path and str(Path(path).expanduser().absolute()) for path in (self.path, self.root)
        )
        if self.path is None:
            self.name = "ETTh1" if self.name is None else self.name
            check_name(self.name)
        elif self.name is not None:
            raise UsageError("Set data.name or data.path, not both.")
        lookback, horizon = usual_window(self.name)
        self.lookback = lookback if self.lookback is None else self.lookback
        self.horizon = horizon if self.horizon is None else self.horizon
        at_least(1, "data", lookback=self.lookback, horizon=self.horizon)
        at_least(1, "data", batch_size=self.batch_size)
        at_least(0, "data", max_fill=self.max_fill)

        if (names := self.channels) is not None and not 0 < len(set(names)) == len(names):
            raise UsageError("data.channels must name at least one column, and each only once.")
        if (shares := self.split) is not None and not (
            len(shares) == 3
            and math.isclose(sum(shares), 1)
            and min(shares[0], shares[2]) > 0 <= shares[1]
        ):
            raise UsageError(
                "data.split is three shares that add up to 1, such as [0.7,0.1,0.2]. Only the "
                "second, for validation, may be 0."
            )
