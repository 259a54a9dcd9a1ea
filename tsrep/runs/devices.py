"""Chooses the accelerator of a run that names none."""

import os
import shutil
import subprocess

import torch

from tsrep.errors import UsageError

_NO_DEVICES = ("", "-1", "NoDevFiles")  # the last is Slurm's


def default_accelerator() -> str:
    """Returns `cuda` if torch can use it, or else `cpu`. Refuses a GPU that torch cannot use.

    Apple's GPU is never chosen, since it has no float64.
    """
    if torch.cuda.is_available():
        return "cuda"
    if gpu := _visible_gpu():
        build = f"CUDA {torch.version.cuda}" if torch.version.cuda else "the CPU"
        raise UsageError(
            f"This machine has a GPU ({gpu}), but torch cannot use it: torch {torch.__version__} "
            f"is built for {build}.\nInstall a build that fits the driver, as `make torch` does "
            "on this machine, or ask for the CPU with trainer.accelerator=cpu."
        )
    return "cpu"


def _visible_gpu() -> str | None:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in _NO_DEVICES or not shutil.which("nvidia-smi"):
        return None
    command = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    answer = subprocess.run(command, capture_output=True, text=True, check=False)
    return None if answer.returncode else answer.stdout.partition("\n")[0].replace(",", ", driver")
