"""Models, tasks and jobs by name. They are import strings, so that listing them needs no torch."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any, NamedTuple

from tsrep.errors import unknown

FORECASTERS = {
    "autoformer": "tsrep.models.autoformer:Autoformer",
    "dlinear": "tsrep.models.dlinear:DLinear",
    "fedformer": "tsrep.models.fedformer:FEDformer",
    "informer": "tsrep.models.informer:Informer",
    "itransformer": "tsrep.models.itransformer:ITransformer",
    "patchtst": "tsrep.models.patchtst:PatchTST",
    "repeat": "tsrep.models.repeat:RepeatLast",
    "transformer": "tsrep.models.transformer:Transformer",
}
ENCODERS = {
    "cnn": "tsrep.models.cnn:CNN",
    "lstm": "tsrep.models.lstm:LSTM",
    "mlp": "tsrep.models.mlp:MLP",
    "tabl": "tsrep.models.tabl:TABL",
    "tst": "tsrep.models.tst:TST",
}
DECOMPOSERS = {
    "neuralprophet": "tsrep.models.neuralprophet:NeuralProphet",
}
MODELS = FORECASTERS | DECOMPOSERS | ENCODERS


class Entry(NamedTuple):
    """What a config's `task` can name."""

    config: str
    code: str
    """A task's LightningModule, or the function that runs a job."""
    models: Mapping[str, str]
    score: str = "test/mse"
    """What reports compare its runs by, or "" if they have no test."""


_SCHEMA = "tsrep.config.schema"
TASKS = {
    "forecast": Entry(
        f"{_SCHEMA}:ForecastConfig", "tsrep.tasks.forecast.task:ForecastTask", FORECASTERS
    ),
    "prophet": Entry(
        "tsrep.tasks.neuralprophet.config:ProphetConfig",
        "tsrep.tasks.neuralprophet.task:ProphetTask",
        DECOMPOSERS,
    ),
    "pretrain": Entry(
        f"{_SCHEMA}:PretrainConfig", "tsrep.tasks.pretrain.task:PretrainTask", ENCODERS
    ),
    "classify": Entry(
        f"{_SCHEMA}:ClassifyConfig",
        "tsrep.tasks.classify.task:ClassifyTask",
        ENCODERS,
        "test/accuracy",
    ),
    "regress": Entry(f"{_SCHEMA}:RegressConfig", "tsrep.tasks.regress.task:RegressTask", ENCODERS),
    "map": Entry(f"{_SCHEMA}:MapStageConfig", "tsrep.tasks.maps.task:MapTask", ENCODERS, ""),
}
JOBS = {
    "embed": Entry(
        "tsrep.pipelines.maps.config:EmbedConfig",
        "tsrep.pipelines.maps.pipeline:run_embed",
        ENCODERS,
    ),
    "transfer": Entry(
        "tsrep.pipelines.transfer.config:TransferConfig",
        "tsrep.pipelines.transfer.pipeline:run_transfer",
        ENCODERS,
    ),
    "ablation": Entry(
        "tsrep.pipelines.transfer.config:AblationConfig",
        "tsrep.pipelines.transfer.ablation:run_ablation",
        ENCODERS,
    ),
}
"""Work of several stages, each of them a run."""


def entry(task: str) -> Entry:
    if task not in TASKS | JOBS:
        raise unknown("task", task, TASKS | JOBS)
    return (TASKS | JOBS)[task]


def model_class(name: str) -> Any:
    if name not in MODELS:
        raise unknown("model", name, MODELS)
    return resolve_name(MODELS[name])


def task_class(name: str) -> Any:
    return resolve_name(TASKS[name].code)
