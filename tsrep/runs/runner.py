"""One run, from its config to a finished run folder."""

import logging
import shutil
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from secrets import token_hex
from typing import Any, cast

import torch
from lightning import LightningDataModule, Trainer
from rich.console import Console

from tsrep.errors import UsageError
from tsrep.folder import RunFolder
from tsrep.geometry.caml import DimRule
from tsrep.geometry.search import choose_search
from tsrep.probing.callback import GeometryCallback
from tsrep.probing.layers import select_layers
from tsrep.registry import task_class
from tsrep.reports.page import write_report
from tsrep.runs.config import as_yaml, model_arguments
from tsrep.runs.progress import RunProgress
from tsrep.runs.recorder import Recorder
from tsrep.runs.schema import RunConfig
from tsrep.runs.tracking import choose_mode, tracking
from tsrep.runs.trainer import build_trainer
from tsrep.tasks.base import Task, TaskData

_LIBRARIES = ("tsrep", "torch", "lightning", "torchmetrics", "numpy", "wandb")


def run(config: RunConfig, console: Console) -> RunFolder:
    """Every setting is checked before the folder is made."""
    started = time.perf_counter()
    out = config.out or _new_folder_name(config)
    config = replace(config, model=model_arguments(config.model), out=out)
    folder = RunFolder(Path(out).expanduser())
    task, data = _build_task(config)
    geometry = _build_geometry(config, task, data) if config.geometry.enabled else None
    recorder = Recorder(folder, geometry)
    progress = RunProgress(console, recorder, bar=config.trainer.get("enable_progress_bar", True))

    with _quiet_lightning():
        trainer = build_trainer(
            config, task, folder, [*filter(None, [geometry]), recorder, progress]
        )
        summary = _describe(config, task, data, trainer)
        if geometry:
            geometry.progress = progress.measuring
            search = choose_search(config.geometry.search, trainer.strategy.root_device)
            summary["geometry/search"] = search.__name__.removesuffix("_search")
        mode = choose_mode(config.wandb.mode)

        folder.create(as_yaml(config))
        console.print(
            f"{summary['model']} ({summary['parameters']:,} parameters) on {config.data.name}, "
            f"{summary['device']}, W&B {mode} → {folder.path}"
        )
        with tracking(config, folder, mode) as tracker, progress.bar:
            recorder.tracker = tracker
            summary |= {"wandb/id": tracker.run.id, "wandb/url": tracker.url}
            summary |= _fit(trainer, task, data, recorder)
            scores = _test_best(trainer, task, data, folder, recorder)
            summary |= scores | {"seconds/total": time.perf_counter() - started}
            folder.write_summary(summary)
            write_report(folder)
            if scores:
                tracker.log(scores.pop("best_epoch"), scores)
            tracker.run.summary.update(summary)
    return folder


def _new_folder_name(config: RunConfig) -> str:
    now = f"{datetime.now():%Y%m%d-%H%M%S}"
    return f"runs/{now}-{config.model['name']}-{config.data.name}-{token_hex(2)}"


def _build_task(config: RunConfig) -> tuple[Task, TaskData]:
    kind = task_class(config.task)
    data = kind.load_data(config.seed, **asdict(config.data))
    torch.manual_seed(config.seed)
    try:
        return kind(config.model, data.facts, asdict(config.optim)), data
    except ValueError as error:  # torch's own layers refuse bad arguments this way
        raise UsageError(f"Cannot build {config.model['name']}: {error}") from error


def _build_geometry(config: RunConfig, task: Task, data: TaskData) -> GeometryCallback:
    settings = config.geometry
    if settings.layers is None and not getattr(task.network, "probes", None):
        raise UsageError(f"{config.model['name']} has no layers: set geometry.enabled=false.")
    select_layers(task.network, settings.layers)
    return GeometryCallback(
        settings.layers,
        model=task.network,
        batches=data.probe_batches(),
        forward=task.probe,
        moments=task.moments,
        every=settings.every,
        points=settings.points,
        dim=cast(DimRule, settings.dim),
        neighborhood=settings.neighborhood,
        estimators=settings.estimators,
        search=settings.search,
        seed=config.seed,
    )


def _describe(config: RunConfig, task: Task, data: TaskData, trainer: Trainer) -> dict[str, Any]:
    return {
        **{f"version/{library}": version(library) for library in _LIBRARIES},
        "task": config.task,
        "model": config.model["name"],
        "parameters": sum(parameter.numel() for parameter in task.parameters()),
        **data.provenance,
        "seed": config.seed,
        "device": str(trainer.strategy.root_device),
        "monitor": task.monitor,
    }


def _fit(trainer: Trainer, task: Task, data: TaskData, recorder: Recorder) -> dict[str, Any]:
    started = time.perf_counter()
    trainer.validate(task, datamodule=cast(LightningDataModule, data), verbose=False)
    trainer.fit(task, datamodule=cast(LightningDataModule, data))
    measuring = recorder.geometry.seconds if recorder.geometry else 0.0
    return {
        "status": "diverged" if recorder.diverged else "finished",
        "epochs": recorder.last_epoch,
        "seconds/train": time.perf_counter() - started - measuring,
        "seconds/geometry": measuring,
    }


def _test_best(
    trainer: Trainer, task: Task, data: TaskData, folder: RunFolder, recorder: Recorder
) -> dict[str, Any]:
    """Nothing, if the run diverged before it had a checkpoint worth testing."""
    best = folder.checkpoint("best")
    if not best.exists():
        if recorder.diverged:
            return {}
        shutil.copyfile(folder.checkpoint("last"), best)  # no epoch was validated
    # Lightning numbers a checkpoint by the epoch that it was saved in, from 0.
    epoch = torch.load(best, map_location="cpu", weights_only=True)["epoch"] + 1
    [scores] = trainer.test(
        task,
        ckpt_path=best,
        datamodule=cast(LightningDataModule, data),
        verbose=False,
        weights_only=True,
    )
    validation = {key: value for key, value in recorder.metrics[epoch].items() if "val/" in key}
    return {"best_epoch": epoch, **validation, **scores}


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Hide Lightning's banners, and those of its warnings that a run's design answers."""
    logger = logging.getLogger("lightning.pytorch")
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        with warnings.catch_warnings():
            for message in (
                ".*does not have many workers",  # batches are gathered from one tensor
                ".*LeafSpec",  # a deprecation inside Lightning
                ".*returned `None`",  # a baseline has no optimiser and no loss to follow
            ):
                warnings.filterwarnings("ignore", message)
            yield
    finally:
        logger.setLevel(level)
