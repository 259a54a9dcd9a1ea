"""Runs the trials that the cache does not hold yet, and shows the work left."""

import math
import pickle
import sys
import time
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock
from rich.console import Console

from tsrep.config.schema import RunConfig
from tsrep.errors import UsageError
from tsrep.folder import RunFolder
from tsrep.pipelines.job import finish
from tsrep.pipelines.launcher import Process, launch
from tsrep.pipelines.transfer.stages import Trial
from tsrep.runs.progress import ProgressBar

_TRIALS_PER_PROCESS = 20


def complete(trials: Iterable[Trial], purpose: str, jobs: int, console: Console) -> None:
    """Runs the trials that have not finished, `jobs` at a time, and prints the time left."""
    distinct = {tuple(each.out for each in trial.runs.values()): trial for trial in trials}
    pending = [t for t in distinct.values() if not all(map(_has_finished, t.runs.values()))]
    console.print(f"{purpose}: {len(distinct) - len(pending):,} cached, {len(pending):,} to train")
    started, done = time.monotonic(), 0
    with ProgressBar(console) as bar, closing(_as_they_end(pending, jobs)) as ending:
        bar.begin(purpose, len(pending))
        for ended in ending:
            done += len(ended)
            seconds = (time.monotonic() - started) * (len(pending) / done - 1)
            left = timedelta(seconds=round(seconds))
            console.print(f"  {done}/{len(pending)} {ended[-1].name}, about {left} left")
            for _ in ended:
                bar.step()


def _has_finished(config: RunConfig) -> bool:
    folder = RunFolder(Path(str(config.out)))
    return folder.is_run() and folder.read_summary()["status"] == "finished"


def _run_trial(trial: Trial) -> Trial:
    for config in trial.runs.values():
        with FileLock(Path(str(config.out), ".claim")):  # another trial or job may need it too
            if not _has_finished(config):
                try:
                    folder = finish(config, Console(quiet=True))
                except UsageError as error:
                    raise UsageError(f"In {trial.name}: {error}") from error
                # Only a pretraining's best weights are read again.
                for name in ("last",) if config.task == "pretrain" else ("last", "best"):
                    folder.checkpoint(name).unlink(missing_ok=True)
    return trial


def _as_they_end(trials: Sequence[Trial], jobs: int) -> Generator[Sequence[Trial], None, None]:
    """Runs the trials, in processes if `jobs` is above 1, and yields each group as it ends."""
    if jobs == 1 or not trials:
        yield from ([_run_trial(trial)] for trial in trials)
        return
    # A process takes seconds to start, and a trial may take less, so each is given several.
    count = min(len(trials), max(jobs, math.ceil(len(trials) / _TRIALS_PER_PROCESS)))
    shares = [trials[number::count] for number in range(count)]
    with TemporaryDirectory() as scratch:
        processes = []
        for number, share in enumerate(shares):
            file = Path(scratch, str(number))
            file.write_bytes(pickle.dumps(share))
            command = [sys.executable, "-m", __name__, str(file)]
            processes.append(Process(command, file.with_suffix(".log")))
        with closing(launch(processes, jobs)) as ending:
            for number, status in ending:
                if status:
                    raise UsageError(processes[number].log.read_text() or "A worker was killed.")
                yield shares[number]


if __name__ == "__main__":
    try:
        for own in pickle.loads(Path(sys.argv[1]).read_bytes()):
            _run_trial(own)
    except UsageError as mistake:
        sys.exit(str(mistake))
