import gc
import os
from pathlib import Path

import pytest
import torch

os.environ["WANDB_MODE"] = "offline"
os.environ["WANDB_ERROR_REPORTING"] = "false"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
if "PYTEST_XDIST_WORKER" in os.environ:  # workers that each spin on every core slow one another
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)


def pytest_collection_finish():
    gc.freeze()  # or every full collection would go through all that has been imported


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session")
def real_data():
    root = os.environ.get("TSREP_DATA")
    if not root or not any(Path(root).rglob("ETTh1.csv")):
        pytest.skip("needs the benchmark files below $TSREP_DATA")
    return Path(root)


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.fixture(autouse=True)
def seeded():
    """So that no test depends on which ran before it."""
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def examples_in_an_empty_folder(request):
    """The docstrings' examples write runs."""
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
