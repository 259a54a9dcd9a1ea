"""Starts a run, or opens one."""

import warnings
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from tsrep.api.session import as_typed, guest, new_console
from tsrep.config.loading import config_from
from tsrep.errors import DivergedWarning, UsageError
from tsrep.registry import JOBS

# The rest is imported where it is needed, so that a mistake in the settings is refused at once.
if TYPE_CHECKING:
    from tsrep.api.frames import Frames
    from tsrep.api.results import Run


def run(
    recipe: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    data: "Frames | str | PathLike[str] | None" = None,
    out: str | PathLike[str] | None = None,
    resume: bool = False,
    quiet: bool = False,
) -> "Run":
    """Trains a model, measures its layers at every epoch, and tests its best checkpoint.

    Args:
        recipe: A bundled recipe's name, or the path of a YAML file. Leave it out to resume a run
            with its own settings.
        settings: Overrides of the recipe, by dotted key or nested. `model.name` also takes a class.
        data: A path, or a DataFrame, of which the run's folder keeps a copy. To forecast, it has a
            row per step. For separate series it has a row per series and a numbered column per
            step, or a row per step and an ID; a pair of those is (train, test).
        out: The run's folder. By default it is a new one in `runs`.
        resume: Continue the run in `out`, or start it if there is none.
        quiet: Print nothing.

    Returns:
        The run, which has also been saved in its folder.

    Raises:
        UsageError: For a mistake in the settings or the data. Its message says how to fix it.

    Examples:
        >>> import numpy as np, pandas as pd, tsrep
        >>> days = pd.date_range("2020-01-01", periods=600)
        >>> sales = pd.DataFrame({"sales": np.sin(np.arange(600))}, index=days)
        >>> settings = {"data.lookback": 28, "data.horizon": 7, "trainer.max_epochs": 1}
        >>> run = tsrep.run("forecast/dlinear", settings, data=sales, out="runs/sales", quiet=True)
        >>> run.predict().shape
        (7, 2)
    """
    if not isinstance(recipe, str | PathLike | None):
        raise UsageError("The first argument is a recipe, such as 'forecast/dlinear'.")
    is_path = isinstance(data, str | PathLike)
    named = {
        "conf": recipe,
        "out": out,
        "resume": resume or None,
        "data.path": data if is_path else None,
    }
    typed = as_typed(settings) | as_typed({key: x for key, x in named.items() if x is not None})
    has_frame = data is not None and not is_path
    if has_frame:
        if typed.keys() & {"data.name", "data.path"}:
            raise UsageError("Give data=, or else data.name or data.path, but not both.")
        typed["data.path"] = "dataframe"  # until the task and the folder are known
    config = config_from(typed)
    if not has_frame:
        config.data.check_path()

    from tsrep.api import frames
    from tsrep.api.results import Run
    from tsrep.reports.terminal import print_results
    from tsrep.runs.runner import placed
    from tsrep.runs.runner import run as train

    config, console = placed(config), new_console(quiet=quiet)
    result = Run(config.out)
    with guest(), ExitStack() as stack:
        if data is not None and not isinstance(data, str | PathLike):
            stack.enter_context(frames.kept_in(result.folder, data, config.task))
            file = frames.file_for(config.task, result.folder.data.absolute())
            config = replace(config, data=replace(config.data, path=str(file)))
        if config.task in JOBS:
            resolve_name(JOBS[config.task].code)(config, console)
        else:
            print_results(train(config, console), console)
    if (summary := result.summary)["status"] == "diverged":
        warnings.warn(f"Diverged in epoch {summary['epochs']}. Lower optim.lr.", DivergedWarning, 2)
    return result


def load(path: str | PathLike[str]) -> "Run":
    """Opens the folder of a run or a job. No code in it is run.

    Examples:
        >>> import tsrep
        >>> _ = tsrep.run("smoke/forecast", out="runs/a", quiet=True)
        >>> tsrep.load("runs/a").summary["status"]
        'finished'
    """
    from tsrep.api.results import Run

    opened = Run(Path(path).expanduser())
    opened.folder.read_summary()  # which refuses anything else
    return opened
