"""Runs commands as processes that share this machine's cores and GPUs."""

import os
import subprocess
import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Process:
    """A command to run, and the file that its output is added to."""

    command: list[str]
    log: Path
    is_blocked: Callable[[], bool] = lambda: False
    """Whether another process is at the same work. It is then neither started nor called done."""


def launch(processes: Sequence[Process], parallel: int) -> Generator[tuple[int, int], None, None]:
    """Runs up to `parallel` at a time, and yields each one's index and exit status as it ends.

    Those that are still running are terminated when the generator is closed.
    """
    waiting = list(range(len(processes)))
    running: dict[int, tuple[int, subprocess.Popen[bytes]]] = {}  # by slot
    try:
        while waiting or running:
            for slot in set(range(parallel)) - running.keys():
                index = next((each for each in waiting if not processes[each].is_blocked()), None)
                if index is not None:
                    waiting.remove(index)
                    child = _start(processes[index], share_of_machine(slot, parallel))
                    running[slot] = index, child
            time.sleep(_POLL_SECONDS)
            for slot, (index, child) in list(running.items()):
                if child.poll() is not None and not processes[index].is_blocked():
                    del running[slot]
                    yield index, child.returncode
    finally:
        for _, child in running.values():
            child.terminate()
        for _, child in running.values():
            child.wait()


def _start(process: Process, environment: dict[str, str]) -> "subprocess.Popen[bytes]":
    with process.log.open("ab") as log:
        return subprocess.Popen(
            process.command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=os.environ | environment,
        )


def share_of_machine(slot: int, parallel: int) -> dict[str, str]:
    """Returns the environment variables that give a process its share of the cores and GPUs.

    Processes that each spin on every core slow one another tenfold.
    """
    if parallel == 1:
        return {}
    share = {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // parallel))}
    if count := torch.cuda.device_count():
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        gpus = visible.split(",") if visible else list(map(str, range(count)))
        each = max(1, count // parallel)
        share["CUDA_VISIBLE_DEVICES"] = ",".join(gpus[slot * each % count :][:each])
    return share
