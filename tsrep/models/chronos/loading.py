"""Gets a Chronos model from the Hugging Face hub or a folder, as data and never as code."""

import json
from copy import deepcopy
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeAlias

from tsrep.errors import UsageError
from tsrep.utils.digests import sha256_of

# The model's `config`, and the `revision` of its weights. They are plain, for a checkpoint to keep.
Blueprint: TypeAlias = dict[str, Any]

BOLT, CHRONOS_2 = "ChronosBoltModelForForecasting", "Chronos2Model"

_CONFIG, _WEIGHTS = "config.json", "model.safetensors"
# Only these are read. Others can name code or kernels for transformers to fetch.
_CONFIG_KEYS = (
    *("architectures", "chronos_config", "chronos_pipeline_class", "d_ff", "d_kv", "d_model"),
    *("decoder_start_token_id", "dropout_rate", "feed_forward_proj", "initializer_factor"),
    *("layer_norm_epsilon", "num_decoder_layers", "num_heads", "num_layers", "pad_token_id"),
    *("relative_attention_max_distance", "relative_attention_num_buckets", "rope_theta"),
)


def pretrained_pipeline(pretrained: str, revision: str | None) -> tuple[Any, Blueprint]:
    """Returns the package's pipeline with these weights, and the blueprint that rebuilds it."""
    _check_installed()
    from safetensors import SafetensorError
    from safetensors.torch import load_model

    folder = Path(pretrained).expanduser()
    is_local = folder.is_dir()
    if is_local and revision:
        raise UsageError(f"model.revision is for a model on the hub, but {folder} is a folder.")
    folder = folder if is_local else _downloaded(pretrained, revision)
    for name in (_CONFIG, _WEIGHTS):
        if not (folder / name).is_file():
            raise UsageError(
                f"{pretrained} has no {name}. Save a model with save_pretrained(), after merging "
                "any adapter into it."
            )
    try:
        config = json.loads((folder / _CONFIG).read_bytes())
        blueprint = {
            "config": {key: config[key] for key in _CONFIG_KEYS if key in config},
            # The hub's cache names a folder by its commit.
            "revision": sha256_of(folder / _WEIGHTS) if is_local else folder.name,
        }
        pipeline = empty_pipeline(blueprint)
        load_model(pipeline.model, folder / _WEIGHTS)
    except (json.JSONDecodeError, SafetensorError, RuntimeError) as error:
        raise UsageError(f"The model in {folder} is damaged: {error}") from error
    return pipeline, blueprint


def empty_pipeline(blueprint: Blueprint) -> Any:
    """Returns the package's pipeline around a model with random weights. It needs no network."""
    _check_installed()
    from chronos import Chronos2Model, Chronos2Pipeline, ChronosBoltPipeline
    from chronos.chronos2 import Chronos2CoreConfig
    from chronos.chronos_bolt import ChronosBoltModelForForecasting
    from transformers import T5Config

    config = deepcopy(blueprint["config"])  # which the package writes to
    config = {key: config[key] for key in _CONFIG_KEYS if key in config}
    if config.get("architectures") == [BOLT]:
        return ChronosBoltPipeline(ChronosBoltModelForForecasting(T5Config(**config)))
    if config.get("architectures") == [CHRONOS_2]:
        return Chronos2Pipeline(Chronos2Model(Chronos2CoreConfig(**config)))
    raise UsageError(
        "model.pretrained must be a Chronos-Bolt or Chronos-2 model, such as "
        f"amazon/chronos-bolt-tiny, but its architecture is {config.get('architectures')}. "
        "tsrep.measure takes any other model."
    )


def _downloaded(name: str, revision: str | None) -> Path:
    """Returns the model's folder in the hub's cache, which also serves without a network."""
    from huggingface_hub import hf_hub_download

    try:
        folder = Path(hf_hub_download(name, _CONFIG, revision=revision)).parent
        hf_hub_download(name, _WEIGHTS, revision=folder.name)
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise UsageError(
            f"model.pretrained={name} is no folder, and the Hugging Face hub did not give it: "
            f"{cause}\nCheck the name, such as amazon/chronos-bolt-tiny. For a machine without a "
            "network, run `hf download NAME --local-dir FOLDER` elsewhere and give that folder."
        ) from error
    return folder


def _check_installed() -> None:
    if find_spec("chronos") is None:
        raise UsageError(
            "Chronos needs the package chronos-forecasting. In tsrep's folder, run `make setup` or "
            "`pip install '.[chronos]'`."
        )
