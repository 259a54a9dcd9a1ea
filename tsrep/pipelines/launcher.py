"""Shares one machine among runs that go on at the same time."""

import os

import torch


def share_of_machine(slot: int, parallel: int) -> dict[str, str]:
    """Processes that each spin on every core slow one another tenfold."""
    if parallel == 1:
        return {}
    share = {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // parallel))}
    if count := torch.cuda.device_count():
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        gpus = visible.split(",") if visible else list(map(str, range(count)))
        each = max(1, count // parallel)
        share["CUDA_VISIBLE_DEVICES"] = ",".join(gpus[slot * each % count :][:each])
    return share
