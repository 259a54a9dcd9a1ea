"""Runs a sweep's jobs as processes on this machine."""

import os
import subprocess
import time
from collections.abc import Generator, Sequence

from tsrep.runs.sharing import share_of_machine
from tsrep.sweeps.grid import Job
from tsrep.sweeps.launch import log_of, prepare

_POLL_SECONDS = 0.2


def run_locally(jobs: Sequence[Job], parallel: int) -> Generator[Job, None, None]:
    """Yields each job when its process has ended."""
    waiting = list(jobs)
    running: dict[int, tuple[Job, subprocess.Popen[bytes]]] = {}
    try:
        while waiting or running:
            for slot in set(range(parallel)) - running.keys():
                # A sweep that was killed may have left a run going.
                if job := next((each for each in waiting if not each.folder.in_use()), None):
                    waiting.remove(job)
                    running[slot] = job, _start(job, share_of_machine(slot, parallel))
            time.sleep(_POLL_SECONDS)
            for slot, (job, process) in list(running.items()):
                if process.poll() is not None and not job.folder.in_use():
                    del running[slot]
                    yield job
    finally:
        for _, process in running.values():
            process.terminate()
        for _, process in running.values():
            process.wait()


def _start(job: Job, environment: dict[str, str]) -> "subprocess.Popen[bytes]":
    command = prepare(job)
    with log_of(job).open("ab") as log:
        return subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=os.environ | environment
        )
