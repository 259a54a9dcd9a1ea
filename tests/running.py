import subprocess
import sys

import torch

from tsrep.cli import main
from tsrep.folder import RunFolder

# For tests that are about neither.
BARE = ("geometry.enabled=false", "wandb.mode=disabled")


def run(out, *overrides, conf="smoke/forecast", status=0):
    assert (
        main(["run", f"conf={conf}", f"out={out}", "trainer.accelerator=cpu", *overrides]) == status
    )
    return RunFolder(out)


# A small run could end before a signal from outside reaches it, so this one waits for it.
_WAITING_RUN = """
import sys, time
from tsrep.cli import main
from tsrep.tasks.forecast.task import ForecastTask

def wait(self, *_):
    if self.current_epoch + 1 == int(sys.argv[1]):
        print("waiting", flush=True)
        while True:
            time.sleep(0.05)

ForecastTask.on_train_batch_end = wait
sys.exit(main(sys.argv[2:]))
"""


def stopped_in_epoch(epoch, signal, out, *overrides):
    """Starts or resumes a run in a process of its own. Returns its status after the signal."""
    command = [sys.executable, "-c", _WAITING_RUN, str(epoch), "run", "conf=smoke/forecast"]
    command += [f"out={out}", "resume=true", "trainer.accelerator=cpu", *overrides]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert "waiting\n" in process.stdout
        process.send_signal(signal)
        process.communicate()
    return process.returncode


def weights(folder, name="last"):
    return torch.load(folder.checkpoint(name), weights_only=True)["state_dict"]


def assert_identical(first, second):
    torch.testing.assert_close(first, second, rtol=0, atol=0)
