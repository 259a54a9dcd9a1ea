"""Models and tasks by name. They are import strings, so that listing them needs no torch."""

from pkgutil import resolve_name
from typing import Any

from tsrep.errors import unknown

MODELS = {
    "autoformer": "tsrep.models.autoformer:Autoformer",
    "repeat": "tsrep.models.repeat:RepeatLast",
}

TASKS = {
    "forecast": "tsrep.tasks.forecast:ForecastTask",
}


def model_class(name: str) -> Any:
    if name not in MODELS:
        raise unknown("model", name, MODELS)
    return resolve_name(MODELS[name])


def task_class(name: str) -> Any:
    if name not in TASKS:
        raise unknown("task", name, TASKS)
    return resolve_name(TASKS[name])
