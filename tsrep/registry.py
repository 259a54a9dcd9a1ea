"""Models and tasks by name. They are import strings, so that listing them needs no torch."""

from pkgutil import resolve_name
from typing import Any

from tsrep.errors import unknown

MODELS = {
    "autoformer": "tsrep.models.autoformer:Autoformer",
    "dlinear": "tsrep.models.dlinear:DLinear",
    "fedformer": "tsrep.models.fedformer:FEDformer",
    "informer": "tsrep.models.informer:Informer",
    "itransformer": "tsrep.models.itransformer:ITransformer",
    "patchtst": "tsrep.models.patchtst:PatchTST",
    "repeat": "tsrep.models.repeat:RepeatLast",
    "transformer": "tsrep.models.transformer:Transformer",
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
