"""`python -m tsrep.runs.ddp_worker RUN RANK MEETING`: a further device's share of a run."""

import os
import sys
from pathlib import Path
from threading import Thread

from rich.console import Console

from tsrep.config.loading import saved_config
from tsrep.folder import RunFolder
from tsrep.runs.build import build_task
from tsrep.runs.ddp import joined
from tsrep.runs.trainer import quiet_lightning
from tsrep.runs.training import Training
from tsrep.utils.memory import reusing_memory


@reusing_memory()
def main(run: str, rank: str, meeting: str) -> None:
    """Trains and tests the run in this folder as one of the ranks after the first."""
    Thread(target=_end_with_parent, daemon=True).start()
    folder = RunFolder(Path(run))
    with quiet_lightning():
        config, task, data = build_task(saved_config(folder, {"out": run, "resume": "true"}))
        training = Training(config, task, data, folder, Console(quiet=True), int(rank))
        with joined(training.trainer, int(rank), Path(meeting)):
            training.fit(tracker=None)
            training.test()


def _end_with_parent() -> None:
    os.read(0, 1)  # returns when the pipe closes, however the parent ended
    os._exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
