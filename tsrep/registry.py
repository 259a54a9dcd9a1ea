"""Models, tasks and jobs by name. They are import strings, so that listing them needs no torch."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any, NamedTuple

from tsrep.errors import check_choice

FORECASTERS = {
    "autoformer": "tsrep.models.autoformer:Autoformer",
    "chronos": "tsrep.models.chronos.forecaster:Chronos",
    "dlinear": "tsrep.models.dlinear:DLinear",
    "fedformer": "tsrep.models.fedformer:FEDformer",
    "informer": "tsrep.models.informer:Informer",
    "itransformer": "tsrep.models.itransformer:ITransformer",
    "patchtst": "tsrep.models.patchtst:PatchTST",
    "repeat": "tsrep.models.repeat:RepeatLast",
    "transformer": "tsrep.models.transformer:Transformer",
}
READ_THE_FUTURE = ("autoformer", "fedformer", "informer", "transformer")
"""The forecasters that read the calendar of the steps ahead, and so any columns known for them."""
ENCODERS = {
    "chronos_encoder": "tsrep.models.chronos.encoder:ChronosEncoder",
    "cnn": "tsrep.models.cnn:CNN",
    "conv_tst": "tsrep.models.conv_tst:ConvTST",
    "lstm": "tsrep.models.lstm:LSTM",
    "mlp": "tsrep.models.mlp:MLP",
    "tabl": "tsrep.models.tabl:TABL",
    "tst": "tsrep.models.tst:TST",
}
DECOMPOSERS = {
    "neuralprophet": "tsrep.models.neuralprophet:NeuralProphet",
}
MODELS = FORECASTERS | DECOMPOSERS | ENCODERS
PRETRAINED = ("chronos", "chronos_encoder")
"""The models that come with weights. They take and keep a `blueprint`, which a checkpoint holds."""


class Entry(NamedTuple):
    """A task or a job, as a config's `task` names it. Its parts are given as import strings."""

    config: str
    """Its config class."""
    code: str
    """A task's LightningModule, or the function that runs a job."""
    models: Mapping[str, str]
    figures: str | None = None
    """A module with a function for each kind of figure in its report. It imports no torch."""
    score: str = "test/mse"
    """What reports compare its runs by, or "" if they have no test."""
    baseline: str = "the naive baseline"
    """What its findings call the source of `test/baseline_*`."""
    reads_table: bool = False
    """Whether its data is a table with a row per step, and not a set of separate series."""
    tables: str | None = None
    """The function that gives a job's tables."""
    files: tuple[str, ...] = ()
    """The stages and result files in a job's folder."""


TASKS = {
    "forecast": Entry(
        "tsrep.tasks.forecast.config:ForecastConfig",
        "tsrep.tasks.forecast.task:ForecastTask",
        FORECASTERS,
        figures="tsrep.tasks.forecast.figures",
        baseline="repeating the last value",
        reads_table=True,
    ),
    "prophet": Entry(
        "tsrep.tasks.neuralprophet.config:ProphetConfig",
        "tsrep.tasks.neuralprophet.task:ProphetTask",
        DECOMPOSERS,
        figures="tsrep.tasks.neuralprophet.figures",
        baseline="repeating the last value",
        reads_table=True,
    ),
    "pretrain": Entry(
        "tsrep.tasks.pretrain.config:PretrainConfig",
        "tsrep.tasks.pretrain.task:PretrainTask",
        ENCODERS,
        figures="tsrep.tasks.pretrain.figures",
        baseline="linear interpolation",
    ),
    "classify": Entry(
        "tsrep.tasks.classify.config:ClassifyConfig",
        "tsrep.tasks.classify.task:ClassifyTask",
        ENCODERS,
        figures="tsrep.tasks.classify.figures",
        score="test/accuracy",
        baseline="predicting the commonest training class",
    ),
    "regress": Entry(
        "tsrep.tasks.regress.config:RegressConfig",
        "tsrep.tasks.regress.task:RegressTask",
        ENCODERS,
        figures="tsrep.tasks.regress.figures",
    ),
    "map": Entry(
        "tsrep.tasks.maps.config:MapStageConfig",
        "tsrep.tasks.maps.task:MapTask",
        ENCODERS,
        score="",
    ),
}
JOBS = {
    "embed": Entry(
        "tsrep.pipelines.maps.config:EmbedConfig",
        "tsrep.pipelines.maps.pipeline:run_embed",
        ENCODERS,
        figures="tsrep.pipelines.maps.figures",
        tables="tsrep.pipelines.maps.figures:map_tables",
        files=("autoencode", "frozen", "joint", "refit", "unsupervised"),
    ),
    "transfer": Entry(
        "tsrep.pipelines.transfer.config:TransferConfig",
        "tsrep.pipelines.transfer.pipeline:run_transfer",
        ENCODERS,
        tables="tsrep.pipelines.transfer.tables:transfer_tables",
        files=("labels.csv", "selection.csv", "selector.pt", "pretrain", "classify", "regress"),
    ),
    "ablation": Entry(
        "tsrep.pipelines.transfer.config:AblationConfig",
        "tsrep.pipelines.transfer.ablation:run_ablation",
        ENCODERS,
        tables="tsrep.pipelines.transfer.ablation_tables:ablation_tables",
        files=("labels.csv", "results.csv"),
    ),
}
"""Work of several stages, each of them a run."""


def entry(task: str) -> Entry:
    """Returns the registry's entry for a task or a job."""
    check_choice("task", task, TASKS | JOBS)
    return (TASKS | JOBS)[task]


def model_class(name: str) -> Any:
    """Imports and returns the class of a bundled model."""
    check_choice("model", name, MODELS)
    return resolve_name(MODELS[name])


def task_class(name: str) -> Any:
    """Imports and returns a task's LightningModule class."""
    return resolve_name(TASKS[name].code)
