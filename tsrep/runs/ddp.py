"""Starts the extra processes of a run on several devices.

Lightning would start them by repeating the command line. These read the run's saved config instead,
so that a run starts the same way from a sweep, a test or a script.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread
from unittest.mock import patch

import torch
from lightning import Trainer
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from torch import distributed

from tsrep.folder import RunFolder

# The others wait while the first measures, which can take long. A death is noticed at once.
_PATIENCE = timedelta(days=1)


class OwnProcesses(LightningEnvironment):
    """Tells Lightning that tsrep starts the processes itself, all on one machine.

    This also keeps Lightning from taking a sweep's Slurm job for a multi-node run.
    """

    def __init__(self, rank: int) -> None:
        super().__init__()
        self._rank = rank

    @property
    def creates_processes_externally(self) -> bool:
        return True

    def local_rank(self) -> int:
        return self._rank

    def node_rank(self) -> int:
        return 0


@contextmanager
def other_ranks(trainer: Trainer, folder: RunFolder) -> Iterator[None]:
    """Runs a process for each device but the first, for as long as this one needs them."""
    if trainer.num_devices == 1:
        yield
        return
    with ExitStack() as stack:
        meeting = Path(stack.enter_context(TemporaryDirectory())) / "ranks"
        worker = [sys.executable, "-m", "tsrep.runs.ddp_worker", str(folder.path)]
        over, processes = Event(), []
        for rank in range(1, trainer.num_devices):
            command = [*worker, str(rank), str(meeting)]
            # A session of its own, so that Ctrl-C reaches only this process, which ends the rest.
            process = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
            stack.enter_context(process)
            stack.callback(process.kill)
            processes.append(process)
            Thread(target=_end_with, args=(process, over), daemon=True).start()
        stack.enter_context(joined(trainer, 0, meeting))
        for process in processes:  # before leaving the group, which would wait for them
            stack.callback(process.kill)
        stack.callback(over.set)
        yield


@contextmanager
def joined(trainer: Trainer, rank: int, meeting: Path) -> Iterator[None]:
    """Joins the process group through the `meeting` file, and takes a share of the cores."""
    threads = torch.get_num_threads()
    backend = "nccl" if trainer.strategy.root_device.type == "cuda" else "gloo"
    loopback = "lo" if sys.platform == "linux" else "lo0"
    with patch.dict(os.environ, GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback):
        distributed.init_process_group(
            backend, meeting.as_uri(), _PATIENCE, trainer.num_devices, rank
        )
        torch.set_num_threads(max(1, threads // trainer.num_devices))
        try:
            yield
        finally:
            torch.set_num_threads(threads)
            distributed.destroy_process_group()


def _end_with(process: "subprocess.Popen[bytes]", over: Event) -> None:
    """Ends this process if another rank's process fails before the work is `over`."""
    # This process may be waiting for that one inside a collective, where no exception reaches it.
    if process.wait() != 0 and not over.wait(5):
        print("tsrep: Another device's process failed. Continue with resume=true.", file=sys.stderr)
        os._exit(1)
