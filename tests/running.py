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


def weights(folder, name="last"):
    return torch.load(folder.checkpoint(name), weights_only=True)["state_dict"]


def assert_identical(first, second):
    torch.testing.assert_close(first, second, rtol=0, atol=0)
