"""Draws the figures that are a task's own, such as a confusion matrix."""

from importlib import import_module

from matplotlib import rc_context

from tsrep.folder import RunFolder
from tsrep.registry import entry
from tsrep.reports.axes import STYLE, Section
from tsrep.reports.html import data_url


def own_sections(folder: RunFolder, task: str) -> dict[str, Section]:
    """Draws each kind of the folder's figure data, by the task's function of that name."""
    with rc_context(STYLE):
        return {
            kind: getattr(import_module(str(entry(task).figures)), kind)(arrays)
            for kind, arrays in folder.read_figure_data().items()
        }


def sections_of(folder: RunFolder) -> list[tuple[str, str, str]]:
    """Returns the title, image and text of each of the task's own figures."""
    sections = own_sections(folder, folder.read_summary()["task"]).values()
    with rc_context(STYLE):
        return [(title, data_url(figure), text) for title, figure, text in sections]
