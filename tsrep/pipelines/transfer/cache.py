"""Runs the trials that the cache does not hold yet, and shows the work left."""

import multiprocessing
import os
import signal
import time
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from threading import Thread
from typing import Any

import torch
from filelock import FileLock
from rich.console import Console

from tsrep.config.schema import RunConfig
from tsrep.errors import UsageError
from tsrep.folder import RunFolder
from tsrep.pipelines.job import finish
from tsrep.pipelines.launcher import share_of_machine
from tsrep.pipelines.transfer.stages import Trial
from tsrep.runs.progress import ProgressBar


def complete(trials: Iterable[Trial], purpose: str, jobs: int, console: Console) -> None:
    distinct = {tuple(each.out for each in trial.runs.values()): trial for trial in trials}
    pending = [t for t in distinct.values() if not all(map(_has_finished, t.runs.values()))]
    console.print(f"{purpose}: {len(distinct) - len(pending):,} cached, {len(pending):,} to train")
    started = time.monotonic()
    with ProgressBar(console) as bar, closing(_as_they_end(pending, jobs)) as ending:
        bar.begin(purpose, len(pending))
        for done, trial in enumerate(ending, start=1):
            left = timedelta(
                seconds=round((time.monotonic() - started) * (len(pending) / done - 1))
            )
            console.print(f"  {done}/{len(pending)} {trial.name}, about {left} left")
            bar.step()


def _has_finished(config: RunConfig) -> bool:
    folder = RunFolder(Path(str(config.out)))
    return folder.is_run() and folder.read_summary()["status"] == "finished"


def _run_trial(trial: Trial) -> Trial:
    for config in trial.runs.values():
        with FileLock(Path(str(config.out), ".claim")):  # another trial or job may need it too
            if not _has_finished(config):
                try:
                    folder = finish(config, Console(quiet=True), report=False)
                except UsageError as error:
                    raise UsageError(f"In {trial.name}: {error}") from error
                # Only a pretraining's best weights are read again.
                for name in ("last",) if config.task == "pretrain" else ("last", "best"):
                    folder.remove_checkpoint(name)
    return trial


def _as_they_end(trials: Sequence[Trial], jobs: int) -> Generator[Trial, None, None]:
    if jobs == 1 or not trials:
        yield from map(_run_trial, trials)
        return
    context = multiprocessing.get_context("spawn")
    shares = context.SimpleQueue()
    for slot in range(jobs):
        shares.put(share_of_machine(slot, jobs))
    before = set(multiprocessing.active_children())
    with ProcessPoolExecutor(jobs, context, _start_worker, (shares,)) as pool:
        try:
            for future in as_completed([pool.submit(_run_trial, trial) for trial in trials]):
                yield future.result()
        finally:
            for worker in set(multiprocessing.active_children()) - before:
                worker.kill()


def _start_worker(shares: Any) -> None:
    os.environ.update(shares.get())
    torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"]))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the job's own process answers it
    Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
