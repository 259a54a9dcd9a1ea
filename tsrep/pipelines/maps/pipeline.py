"""Trains a classifier's map stage by stage, and scores it beside its baselines."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from rich.console import Console

from tsrep.config.loading import saved_config
from tsrep.data.labelled import load_labelled
from tsrep.errors import UsageError
from tsrep.folder import RunFolder
from tsrep.pipelines.job import finish, run_job
from tsrep.pipelines.maps.config import EmbedConfig
from tsrep.pipelines.maps.figures import score_tables
from tsrep.pipelines.maps.scoring import MapScoring, Placing
from tsrep.pipelines.maps.stages import stage_configs
from tsrep.reports.terminal import print_tables
from tsrep.runs.checkpoints import read_checkpoint
from tsrep.runs.inference import best_task
from tsrep.runs.pretrained import ended_run
from tsrep.runs.resuming import check_same_data
from tsrep.runs.runner import plan
from tsrep.runs.syncing import send_folder
from tsrep.runs.tracking import choose_mode, tracking
from tsrep.tasks.classify.config import ClassifyConfig
from tsrep.tasks.encoder import EncoderTask
from tsrep.utils.digests import sha256_of

_MAPS = {"frozen": "frozen", "map": "joint", "unsupervised": "unsupervised"}
_CLASS_SCORES = ("accuracy", "precision", "recall", "f1")


def run_embed(config: EmbedConfig, console: Console) -> None:
    """Runs the stages of a map job, and then scores and draws its maps."""
    origin = ended_run(Path(str(config.init)))
    classifier = _classifier(config, origin)
    data = load_labelled(classifier.data, classifier.seed)
    check_same_data(origin, origin.read_summary(), data.provenance)
    if data.test is None or data.test.size < 3:
        raise UsageError("Maps are scored on test series, and this classifier has too few.")
    stages = stage_configs(config, classifier)
    plan(replace(stages["joint"], init=None))

    def work(folder: RunFolder) -> dict[str, Any]:
        runs = {}
        for number, (name, stage) in enumerate(stages.items(), start=1):
            console.print(f"\nStage {number} of {len(stages)}: {name}", style="bold")
            runs[name] = finish(stage, console)
        console.print("\nScoring the maps", style="bold")
        on_gpu = torch.cuda.is_available() and config.trainer.get("accelerator") != "cpu"
        device = "cuda" if on_gpu else "cpu"
        maps: dict[str, Placing] = {
            name: _ready(runs[stage], stages[stage], device)
            for name, stage in _MAPS.items()
            if stage in runs
        }
        summary: dict[str, Any]
        with torch.no_grad():
            scoring = MapScoring(_ready(origin, classifier, device), data, config.seed)
            maps["pca"] = scoring.pca(config.map.dimensions, config.data.points)
            summary, figure_data = scoring.scores(maps)
        folder.write_figure_data(figure_data)
        for name, run in (("classifier", origin), ("refit", runs["refit"])):
            summary |= {f"{name}/{key}": run.read_summary()[f"test/{key}"] for key in _CLASS_SCORES}
        summary["wandb/id"] = runs["joint"].read_summary()["wandb/id"] + "-maps"
        _publish(folder, config, summary)
        print_tables(score_tables(summary), console)
        return summary | {"final_run": "joint"}

    weights = {"init/sha256": sha256_of(origin.checkpoint("best"))}
    run_job(config, data.provenance | weights, work, console)


def _classifier(config: EmbedConfig, origin: RunFolder) -> ClassifyConfig:
    """Returns the classifier's config, pointed at where its data and its model are now."""
    saved = saved_config(origin)
    read_checkpoint(origin, "best")
    if not isinstance(saved, ClassifyConfig):
        raise UsageError(
            f"init= must be a classifier, but the task of {origin.path} is {saved.task}."
        )
    if saved.model | {"name": None} != config.model | {"name": None}:
        raise UsageError("A map has its classifier's model, so model.* cannot be set.")
    location = {key: getattr(config.data, key) for key in ("name", "path", "root")}
    return replace(saved, model=config.model, data=replace(saved.data, **location))


def _ready(folder: RunFolder, config: Any, device: str) -> EncoderTask:
    """Returns a run's best task on the device, in evaluation mode."""
    task = best_task(folder, config)
    assert isinstance(task, EncoderTask)
    return task.to(device).eval()


def _publish(folder: RunFolder, config: EmbedConfig, summary: Mapping[str, Any]) -> None:
    """Sends the job's scores and figure to W&B, as a run of their own."""
    grouped = replace(config.wandb, group=config.wandb.group or folder.path.resolve().name)
    settings, mode = asdict(replace(config, wandb=grouped)), choose_mode(config.wandb.mode)
    with tracking(settings, folder, summary["wandb/id"], mode) as tracker:
        send_folder(folder, {"task": config.task, **summary}, tracker)
