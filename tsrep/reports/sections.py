"""Draws the figures that are a task's own, such as a confusion matrix."""

from importlib import import_module

from matplotlib import rc_context

from tsrep.folder import RunFolder
from tsrep.registry import entry
from tsrep.reports.axes import STYLE, Section


def own_sections(folder: RunFolder, task: str) -> dict[str, Section]:
    """Draws each kind of the folder's figure data, by the task's function of that name."""
    with rc_context(STYLE):
        return {
            kind: getattr(import_module(str(entry(task).figures)), kind)(arrays)
            for kind, arrays in folder.read_figure_data().items()
        }
