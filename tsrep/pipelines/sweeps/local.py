"""Starts a sweep's runs as processes on this machine."""

import os
import subprocess
import time
from collections.abc import Generator, Sequence

from tsrep.pipelines.launcher import share_of_machine
from tsrep.pipelines.sweeps.grid import Member
from tsrep.pipelines.sweeps.launch import log_of, prepare

_POLL_SECONDS = 0.2


def run_locally(members: Sequence[Member], parallel: int) -> Generator[Member, None, None]:
    """Yields each member when its process has ended."""
    waiting = list(members)
    running: dict[int, tuple[Member, subprocess.Popen[bytes]]] = {}
    try:
        while waiting or running:
            for slot in set(range(parallel)) - running.keys():
                # A sweep that was killed may have left a run going.
                if member := next((each for each in waiting if not each.folder.in_use()), None):
                    waiting.remove(member)
                    running[slot] = member, _start(member, share_of_machine(slot, parallel))
            time.sleep(_POLL_SECONDS)
            for slot, (member, process) in list(running.items()):
                if process.poll() is not None and not member.folder.in_use():
                    del running[slot]
                    yield member
    finally:
        for _, process in running.values():
            process.terminate()
        for _, process in running.values():
            process.wait()


def _start(member: Member, environment: dict[str, str]) -> "subprocess.Popen[bytes]":
    command = prepare(member)
    with log_of(member).open("ab") as log:
        return subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=os.environ | environment
        )
