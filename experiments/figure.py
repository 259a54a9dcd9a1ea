"""A run's leading profiles as a file: `python -m experiments.figure RUN FILE.svg`."""

import sys
from pathlib import Path

from matplotlib import rc_context

from tsrep.columns import LEADING
from tsrep.folder import RunFolder
from tsrep.reports.axes import STYLE
from tsrep.reports.figures import profiles


def main(run: str, file: str) -> None:
    folder = RunFolder(Path(run))
    best_epoch = folder.read_summary().get("best_epoch")
    with rc_context(STYLE | {"svg.fonttype": "none"}):
        figure = profiles(folder.read_geometry(), folder.read_input(), best_epoch, LEADING)
        figure.savefig(file, metadata={"Date": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
