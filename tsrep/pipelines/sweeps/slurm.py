"""Starts a sweep's runs as Slurm arrays, through submitit."""

import getpass
import json
import shutil
import subprocess
import time
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tsrep.errors import UsageError, check_choice
from tsrep.pipelines.sweeps.grid import Member, Sweep
from tsrep.pipelines.sweeps.launch import log_of, prepare
from tsrep.utils.writing import write_text

_POLL_SECONDS = 10
_MAX_ARRAY = 1000  # Slurm's default limit
_NUMBERS = ("time", "cpus_per_task", "gpus_per_node")
_TEXTS = ("partition", "account", "qos", "mem", "gres", "constraint", "exclude")


class Command:
    """The callable that submitit runs on a node. It runs a command and logs its output."""

    def __call__(self, command: list[str], log: Path) -> None:
        with log.open("ab") as stream:
            subprocess.run(command, stdout=stream, stderr=stream, check=True)

    def checkpoint(self, *arguments: Any) -> Any:
        """Lets submitit requeue the job when it is preempted or out of time."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, *arguments)


def slurm_options(given: Mapping[str, str]) -> dict[str, Any]:
    """Checks `slurm.*` and that Slurm is installed, and returns the options for submitit."""
    options: dict[str, Any] = {"time": 240, "cpus_per_task": 4}
    for key, text in given.items():
        check_choice("key", f"slurm.{key}", [f"slurm.{name}" for name in (*_NUMBERS, *_TEXTS)])
        if key in _NUMBERS and not text.isdecimal():
            raise UsageError(f"slurm.{key} is a whole number, and slurm.time is in minutes.")
        options[key] = int(text) if key in _NUMBERS else text
    if not shutil.which("sbatch"):
        raise UsageError("slurm.* needs Slurm, and there is no sbatch on the PATH.")
    return options


def run_on_slurm(sweep: Sweep, members: Sequence[Member]) -> Generator[Member, None, None]:
    """Submits the runs that are not queued yet, and yields each when it has left the queue.

    The Slurm jobs outlive this process.
    """
    record = sweep.out / ".slurm" / "jobs.json"
    ids = json.loads(record.read_text(encoding="utf-8")) if record.exists() else {}
    if (queued := _queued()) is None:
        raise UsageError("squeue fails, so Slurm seems to be down.")
    fresh = [member for member in members if ids.get(member.name) not in queued]
    for first in range(0, len(fresh), _MAX_ARRAY):
        ids |= _submit(sweep, fresh[first : first + _MAX_ARRAY])
        write_text(record, json.dumps(ids))

    waiting = list(members)
    while waiting:
        time.sleep(_POLL_SECONDS)
        if (queued := _queued()) is not None:
            yield from (member for member in waiting if ids[member.name] not in queued)
            waiting = [member for member in waiting if ids[member.name] in queued]


def _submit(sweep: Sweep, members: Sequence[Member]) -> dict[str, str]:
    """Submits the runs as one array, and returns their job ids by name."""
    try:
        from submitit import SlurmExecutor
        from submitit.core.utils import FailedJobError
    except ImportError as error:
        raise UsageError("slurm.* needs submitit: install tsrep's slurm extra.") from error

    executor = SlurmExecutor(sweep.out / ".slurm", max_num_timeout=20)
    executor.update_parameters(
        job_name="tsrep",
        array_parallelism=sweep.parallel or _MAX_ARRAY,
        **slurm_options(sweep.slurm),
    )
    commands, logs = list(map(prepare, members)), list(map(log_of, members))
    try:
        submitted = executor.map_array(Command(), commands, logs)
    except FailedJobError as error:
        raise UsageError(f"Slurm refused the jobs: {error}") from error
    return {member.name: each.job_id for member, each in zip(members, submitted, strict=True)}


def _queued() -> set[str] | None:
    """Returns the ids of the user's jobs in the queue, or None if Slurm does not answer.

    submitit would ask sacct, which not every cluster has.
    """
    command = ["squeue", "--noheader", "--array", "--format=%i", f"--user={getpass.getuser()}"]
    answer = subprocess.run(command, capture_output=True, text=True, check=False)
    return None if answer.returncode else set(answer.stdout.split())
