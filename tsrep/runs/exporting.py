"""Takes the activations out of a run's checkpoint, and compares two checkpoints by them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from torch import Tensor

from tsrep.errors import UsageError
from tsrep.probing.exporting import Pool, Sink, cka_table, export, layer_grams
from tsrep.probing.windows import MAX_WINDOWS
from tsrep.runs.inference import device_of, restore_with_data
from tsrep.runs.request import Request
from tsrep.utils.archives import streamed_npz


def export_run(request: Request, pool: Pool, sink: Sink) -> None:
    """Gives the sink the activations of a split's windows, with what the data says of each."""
    task, data, _ = restore_with_data(request)
    task.to(device_of(request))
    index = data.index(request.split)
    index = index.astype({name: "category" for name in index if index[name].dtype.kind == "O"})

    def add(layer: str, values: Tensor, rows: pd.DataFrame) -> None:
        windows = rows["window"].to_numpy()
        columns = {str(name): index[name].array[windows] for name in index}
        if "moment" in rows:
            times = data.token_times(request.split, windows, rows.pop("moment").to_numpy())
            if times is not None:
                columns["time"] = times
        sink(layer, values, rows.assign(**columns))

    batches, layers = (
        data.batches(request.split, np.arange(len(index))),
        request.config.geometry.layers,
    )
    export(task.network, batches, layers, pool, task.forward_network, task.mask, task.moments, add)


def write_activations(request: Request, pool: Pool) -> None:
    """Writes an array for each layer to `request.out`, and one for each column of its rows."""
    assert request.out
    with streamed_npz(request.out) as add:

        def write(layer: str, values: Tensor, rows: pd.DataFrame) -> None:
            add(layer, values.numpy())
            for name in rows:
                add(f"{layer}/{name}", _as_array(rows[name]))

        export_run(request, pool, write)


def compare_runs(requests: Sequence[Request]) -> pd.DataFrame:
    """Returns the CKA of two checkpoints' layers, on windows that both have in this split."""
    tasks, modules, _ = zip(*map(restore_with_data, requests), strict=True)
    if len({data.provenance["data/sha256"] for data in modules}) > 1:
        raise UsageError("These runs have different data, so they share no windows to compare on.")
    split = requests[0].split
    first, second = (data.index(split).drop(columns="label", errors="ignore") for data in modules)
    if list(first.columns) != list(second.columns):
        raise UsageError("These tasks cut their data differently, so they share no windows.")
    shared = first.reset_index(names="first").merge(second.reset_index(names="second"))
    if shared.empty:
        raise UsageError(f"These runs share no windows in split={split}. Try split=test.")
    chosen = shared.sample(min(len(shared), MAX_WINDOWS), random_state=0)
    grams = []
    for request, task, data, column in zip(
        requests, tasks, modules, ("first", "second"), strict=True
    ):
        network = task.to(device_of(requests[0])).network
        batches = data.batches(split, chosen[column].to_numpy(copy=True))
        layers = request.config.geometry.layers
        grams.append(
            layer_grams(network, batches, layers, task.forward_network, task.mask, task.moments)
        )
    return cka_table(*grams)


def _as_array(column: "pd.Series[Any]") -> NDArray[Any]:
    """Returns a column as a plain array. Text is as wide as its longest category, in any batch."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.categories.to_numpy(str)[column.cat.codes]
    return column.to_numpy()
