"""The command and the log of a sweep's run, and how to start it on this machine."""

import sys
from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path

from tsrep.config.loading import as_yaml
from tsrep.pipelines.launcher import Process, launch
from tsrep.pipelines.sweeps.grid import Member
from tsrep.utils.writing import write_text


def prepare(member: Member) -> list[str]:
    """Saves the run's recipe, and returns the command that starts or resumes it."""
    member.folder.path.mkdir(parents=True, exist_ok=True)
    recipe = member.folder.path / ".sweep.yaml"
    write_text(recipe, as_yaml(member.config))
    return [sys.executable, "-u", "-m", "tsrep", "run", f"conf={recipe}"]


def log_of(member: Member) -> Path:
    """Returns the file that a run's output is added to."""
    return member.folder.path / "log.txt"


def run_locally(members: Sequence[Member], parallel: int) -> Generator[Member, None, None]:
    """Runs each member in a process on this machine, and yields it when that has ended."""
    # A sweep that was killed may have left a run going.
    processes = [Process(prepare(each), log_of(each), each.folder.in_use) for each in members]
    with closing(launch(processes, parallel)) as ending:
        yield from (members[index] for index, _ in ending)
