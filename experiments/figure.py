"""A figure of a run's report as a file: `python -m experiments.figure RUN FILE.svg [loss]`."""

import sys

from matplotlib import rc_context

import tsrep
from tsrep.reports.axes import STYLE
from tsrep.reports.figures import loss_curves


def main(path: str, file: str, kind: str = "geometry") -> None:
    run = tsrep.load(path)
    with rc_context(STYLE | {"svg.fonttype": "none"}):
        if kind == "loss":
            figure = loss_curves(run.metrics, run.summary["monitor"], run.summary["best_epoch"])
        else:
            figure = run.plot()
        figure.savefig(file, metadata={"Date": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
