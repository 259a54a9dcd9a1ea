"""Builds a run's task from its config, and says how it is measured."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from lightning_utilities.core.apply_func import apply_to_collection
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook
from torch.nn.parameter import is_lazy

from tsrep.config.schema import PenaltyConfig, RunConfig
from tsrep.data.base import TaskData
from tsrep.data.sampling import seed_all
from tsrep.errors import UsageError, lack_behind
from tsrep.probing.isolation import isolated
from tsrep.probing.measurement import check_model
from tsrep.probing.penalty import Penalty
from tsrep.probing.settings import MeasureSettings
from tsrep.registry import task_class
from tsrep.runs.models import model_arguments, network_class
from tsrep.runs.pretrained import blueprint_of, origin_of, resumed_settings, start_from
from tsrep.tasks.base import Task
from tsrep.utils.limits import MAX_PARAMETERS
from tsrep.utils.plain import from_plain


def build_task(config: RunConfig) -> tuple[RunConfig, Task, TaskData]:
    """Loads the data and builds the task. Also returns the config with the model's defaults."""
    kind, network = task_class(config.task), network_class(config.model["name"])
    if config.model_schema is None:
        config = replace(config, model=model_arguments(network, config.model, kind.supplied))
    origin = origin_of(config)  # before the data, which a right `init` would have named
    if saved := resumed_settings(config):
        trained = from_plain(kind.metadata_class, saved["data"])
        data = kind.reload_data(config.data_settings(), config.seed, trained)
    else:
        data = kind.load_data(config.data_settings(), config.seed)
    blueprint = saved.get("blueprint") if saved else blueprint_of(origin, config)
    seed_all(config.seed)
    try:
        with _limited_parameters():
            optim, settings = asdict(config.optim), config.task_settings()
            task = kind(config.model, data.facts, optim, network, blueprint, **settings)
    except ValueError as error:  # torch's own layers refuse bad arguments this way
        raise UsageError(f"Cannot build {config.model_label}: {error}") from error
    if blueprint := task.hparams.get("blueprint"):
        data.provenance["model/revision"] = blueprint["revision"]
    if config.init:
        start_from(origin, config, task, data)
    with isolated(task, config.seed):  # a model that does not fit its data fails before any work
        task.forward_network(task.network, _trial_batch(data))
    task.tune(data)
    if config.geometry.enabled and not data.validates and task.without_validation:
        data.notes.append(task.without_validation)
    if config.penalty.is_set:
        task.penalty = penalty = _penalty(config.penalty, task, data)
        data.notes.append(f"The penalty acts on {penalty.layer}.")
    return config, task, data


def _penalty(settings: PenaltyConfig, task: Task, data: TaskData) -> Penalty:
    return Penalty(
        task.network,
        partial(task.forward_network, task.network),
        task.mask,
        next(iter(data.train_dataloader())),
        layer=settings.layer,
        dimension=settings.id,
        curvature=settings.curvature,
    )


@contextmanager
def _limited_parameters() -> Iterator[None]:
    """Refuses a model with too many parameters while it is being built.

    Weights are counted as they are declared, which is before their memory is first written.
    """
    counts: dict[int, int] = {}  # by identity, since weights may be shared

    def count(_module: nn.Module, _name: str, weights: nn.Parameter) -> None:
        counts[id(weights)] = 0 if is_lazy(weights) else weights.numel()
        if sum(counts.values()) > MAX_PARAMETERS:
            raise ValueError(f"it has more than the limit of {MAX_PARAMETERS:,} parameters.")

    try:
        with register_module_parameter_registration_hook(count):
            yield
    except RuntimeError as error:
        if lack_behind(error):
            raise ValueError("its weights do not fit in memory.") from error
        raise


def geometry_arguments(
    config: RunConfig, task: Task, data: TaskData, split: str = "train"
) -> dict[str, Any]:
    """Returns the arguments of `GeometryCallback` and `measure` for this run.

    They are tried on one batch, so that mistakes show at once.
    """
    settings = asdict(config.geometry)
    del settings["enabled"], settings["every"]
    if settings["layers"] is None and not list(task.network.children()):
        raise UsageError(
            f"{config.model_label} has no layers to measure. Train it with geometry.enabled=false."
        )
    settings |= {"moments": task.moments, "mask": task.mask, "seed": config.seed}
    check_model(
        MeasureSettings(**settings), task.network, [_trial_batch(data)], task.forward_network
    )
    return (
        settings
        | data.probing(split)
        | {
            "model": task.network,
            "batches": data.probe_batches(split),
            "forward": task.forward_network,
        }
    )


def _trial_batch(data: TaskData) -> Any:
    """Returns a batch of two rows: a sweep tries hundreds of full-size models before it starts."""
    return apply_to_collection(next(iter(data.probe_batches())), Tensor, lambda rows: rows[:2])
