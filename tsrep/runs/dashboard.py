"""The W&B workspace for a set of runs, from the names that they log."""

import math
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd
import wandb

from tsrep.columns import PROFILES
from tsrep.config.loading import split_settings
from tsrep.errors import UsageError, check_choice
from tsrep.folder import RunFolder
from tsrep.registry import TASKS
from tsrep.reports.collection import find_runs
from tsrep.reports.profile_panels import measures_in
from tsrep.runs.tracking import choose_mode
from tsrep.utils.writing import write_text

_COLUMNS = 4


def publish_dashboard(root: Path, arguments: Sequence[str]) -> str:
    """Saves the workspace in W&B, or with `out=` only its spec. Returns where it is."""
    settings, runs = split_settings(arguments), find_runs(root)
    for key in settings:
        check_choice("key", key, ("entity", "project", "name", "out"))
    if find_spec("wandb_workspaces") is None:
        raise UsageError("This needs wandb-workspaces: install tsrep's dashboard extra.")
    projects = {run.read_settings()["wandb.project"] for run in runs}
    if "project" not in settings and len(projects) > 1:
        raise UsageError(f"Choose one of the runs' projects with project=: {', '.join(projects)}.")
    project, entity = settings.get("project", projects.pop()), settings.get("entity", "")
    workspace = build_workspace(runs, entity, project, settings.get("name", "tsrep geometry"))

    if out := settings.get("out"):
        file = Path(out).expanduser()
        if file.suffix != ".json" or not file.parent.is_dir() or any(r.owns(file) for r in runs):
            raise UsageError("out= must name a .json file in an existing folder, and not a run's.")
        spec = workspace._to_model().spec  # the library has no public way to serialise
        write_text(file, spec.model_dump_json(by_alias=True, exclude_none=True, indent=2))
        return out
    if choose_mode("auto") != "online":
        raise UsageError(
            "A workspace is saved on W&B's server. Run `wandb login` and unset $WANDB_MODE, or "
            "write only its spec with out=SPEC.json."
        )
    try:
        workspace.entity = entity or wandb.Api().default_entity
        return workspace.save().url
    except Exception as error:  # the two libraries raise many kinds
        raise UsageError(f"W&B did not save the workspace. Are the runs synced? {error}") from error


def build_workspace(runs: Sequence[RunFolder], entity: str, project: str, name: str) -> Any:
    """Returns a W&B workspace with panels for these runs' scores, profiles and layers."""
    import wandb_workspaces.reports.v2 as panels
    from wandb_workspaces import workspaces

    def line(key: str, title: str | None = None) -> Any:
        return panels.LinePlot(title=title or key, x="epoch", y=[key], log_y="/mapc/" in key)

    def profile(column: str) -> Any:
        return panels.CustomChart(
            query={"summaryTable": {"tableKey": f"profiles/{column}_table"}},
            chart_name="wandb/lineseries/v0",
            chart_fields={field: field for field in ("step", "lineKey", "lineVal")},
            chart_strings={"title": _words(column), "xname": "layer"},
        )

    def against(score: str, column: str) -> Any:
        x, y = panels.SummaryMetric(f"last_layer/{column}"), panels.SummaryMetric(score)
        title = f"last layer's {_words(column)}"
        return panels.ScatterPlot(title=title, x=x, y=y)

    def section(title: str, content: list[Any], *, is_open: bool = True) -> Any:
        rows = math.ceil(len(content) / _COLUMNS)  # all of them, or W&B would hide some on pages
        layout = workspaces.SectionLayoutSettings(columns=_COLUMNS, rows=rows)
        return workspaces.Section(
            name=title, panels=content, is_open=is_open, layout_settings=layout
        )

    scores = sorted({TASKS[run.read_summary()["task"]].score for run in runs} - {""})
    validation = [score.replace("test/", "val/") for score in scores]
    geometry = pd.concat(run.read_geometry() for run in runs)
    sections = [section("Scores", list(map(line, ["train/loss", *validation])))]
    if measures := measures_in(geometry):
        sections.append(section("Profiles", list(map(profile, measures))))
        for score in scores:
            across = [against(score, column) for column in measures]
            sections.append(section(f"{score} across runs", across))
    for layer, rows in geometry.groupby("layer", sort=False):
        if measures := measures_in(rows):
            own = [line(f"geometry/{column}/{layer}", _words(column)) for column in measures]
            lines = [*map(line, validation), *own]
            sections.append(section(f"Layer {layer}", lines, is_open=False))
    try:
        settings = workspaces.WorkspaceSettings(x_axis="epoch", max_runs=50)
        return workspaces.Workspace(entity, project, name, sections, settings)
    except ValueError as error:
        raise UsageError(f"W&B does not accept this workspace: {error}") from error


def _words(column: str) -> str:
    return str(PROFILES[column].in_words)
