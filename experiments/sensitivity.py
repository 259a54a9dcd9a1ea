"""How the settings move one layer's numbers: `python -m experiments.sensitivity RUN LAYER`."""

import sys
from itertools import islice
from pathlib import Path

import torch

from tsrep import measure
from tsrep.columns import PROFILES
from tsrep.config.loading import saved_config
from tsrep.folder import RunFolder
from tsrep.geometry import Cloud
from tsrep.geometry.caml import flat_mapc, mapc
from tsrep.probing.hooks import ActivationHooks
from tsrep.probing.isolation import isolated
from tsrep.runs.build import build_task
from tsrep.runs.checkpoints import read_checkpoint

DIM = 4


def main(run: str, layer: str) -> None:
    folder = RunFolder(Path(run))
    _, task, data = build_task(saved_config(folder))
    task.load_state_dict(read_checkpoint(folder, "best")["state_dict"])

    for points in (2_500, 10_000, 50_000, 250_000):
        table = measure(
            task.network,
            data.probe_batches(),
            [layer],
            forward=task.forward_network,
            moments=task.moments,
            points=points,
            dim=DIM,
        )
        columns = ["points", "points_distinct", "stride", *PROFILES, "mapc_flat"]
        print(table[columns].to_string(index=False, float_format="{:.3g}".format))

    hooks = ActivationHooks(task.network, [layer], task)
    with isolated(task, seed=0):
        outputs = (hooks.run(batch).outputs[layer] for batch in islice(data.probe_batches(), 17))
        rows = [each.values.flatten(0, -2) for each in outputs if not isinstance(each, str)]
    cloud = Cloud.of(torch.cat(rows))
    for dim, neighbors in ((DIM, 32), (DIM, 64), (DIM, 128), (DIM - 1, 64), (DIM + 1, 64)):
        bent, flat = (fit(cloud, dim, neighbors=neighbors) for fit in (mapc, flat_mapc))
        print(f"{len(cloud)} points, d={dim} K={neighbors}: {bent.mapc:.3g}, flat {flat.mapc:.3g}")


if __name__ == "__main__":
    main(*sys.argv[1:])
