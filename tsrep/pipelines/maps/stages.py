"""The config of each run that goes into a map."""

from dataclasses import asdict, replace
from pathlib import Path

from tsrep.config.schema import OptimConfig, PenaltyConfig, RunConfig
from tsrep.folder import RunFolder
from tsrep.pipelines.job import within
from tsrep.pipelines.maps.config import EmbedConfig
from tsrep.tasks.classify.config import ClassifyConfig
from tsrep.tasks.maps.config import MapDataConfig, MapStageConfig

_SCHEDULE = OptimConfig(decay=1, plateau=3, min_lr=1e-5, min_delta=1e-3)
# These are not taken from the classifier, which may have been trained on another machine.
_OF_THE_MACHINE = ("accelerator", "devices", "precision")


def stage_configs(config: EmbedConfig, classifier: ClassifyConfig) -> dict[str, RunConfig]:
    """Returns each stage's config by the name of its folder, in the order that they run.

    Geometry is measured only in the joint stage, where the classifier's layers change.
    """
    job, still = RunFolder(Path(str(config.out))), replace(config.geometry, enabled=False)
    data = asdict(classifier.data) | asdict(config.data)
    data.update(epoch_steps=None, test=False)
    schedule = {key: x for key, x in classifier.trainer.items() if key not in _OF_THE_MACHINE}

    def of_map(stage: str, init: Path | str | None, optim: OptimConfig, epochs: int) -> RunConfig:
        return MapStageConfig(
            task="map",
            stage=stage,  # type: ignore[arg-type]
            seed=config.seed,
            init=str(init) if init else None,
            data=MapDataConfig(**data, split_seed=classifier.seed),
            model=classifier.model,
            pooling=classifier.pooling,
            map=config.map,
            optim=optim,
            trainer=config.trainer | {"max_epochs": epochs},
            geometry=config.geometry if stage == "joint" else still,
            wandb=config.wandb,
        )

    def with_tsne_loss(stage: str, init: Path | None) -> RunConfig:
        own = getattr(config, stage)
        optim = replace(_SCHEDULE, lr=own.lr, patience=own.patience)
        return of_map(stage, init, optim, own.epochs)

    epochs = config.autoencode.epochs * (len(config.map.widths) + 1)
    stages = {
        "autoencode": of_map(
            "autoencode", config.init, OptimConfig(lr=config.autoencode.lr, decay=1), epochs
        ),
        "frozen": with_tsne_loss("frozen", job.path / "autoencode"),
        "joint": with_tsne_loss("joint", job.path / "frozen"),
        "refit": replace(
            classifier,
            init=str(job.path / "joint"),
            freeze=True,
            penalty=PenaltyConfig(),
            trainer=schedule | config.trainer,
            geometry=still,
            wandb=config.wandb,
        ),
    }
    if config.unsupervised.epochs:
        stages["unsupervised"] = with_tsne_loss("unsupervised", None)
    return {name: within(config, name, stage) for name, stage in stages.items()}
