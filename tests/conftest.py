import os
from pathlib import Path

import pytest
import torch

os.environ["WANDB_MODE"] = "offline"
os.environ["WANDB_ERROR_REPORTING"] = "false"


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session")
def real_data():
    root = os.environ.get("TSREP_DATA")
    if not root or not any(Path(root).rglob("ETTh1.csv")):
        pytest.skip("needs the benchmark files below $TSREP_DATA")
    return Path(root)
