"""What the forecaster and the encoder share: the pretrained layers, under the package's names."""

import math
import re
from typing import Any

import torch
from torch import Tensor, nn

from tsrep.errors import UsageError
from tsrep.models.chronos.loading import BOLT, Blueprint, empty_pipeline, pretrained_pipeline
from tsrep.models.layers.linear import Linear

DEFAULT_MODEL = "amazon/chronos-bolt-tiny"

# Chronos-2 lets every series of a batch attend to every other, and then masks most of that.
_MOST_JOINT_CHANNELS = 64
_ENCODER_LAYER = re.compile(r"encoder\.(block\.\d+|final_layer_norm)")


class Backbone(nn.Module):
    """Holds a Chronos model's layers. With a `blueprint` it loads no weights, for a checkpoint's.

    Attributes:
        pipeline: The package's own pipeline. Its model shares this module's weights.
        blueprint: What a checkpoint needs to build this module again.
    """

    def __init__(
        self, blueprint: Blueprint | None, pretrained: str, revision: str | None, channels: int
    ) -> None:
        super().__init__()
        self.pipeline: Any
        if blueprint is None:
            self.pipeline, self.blueprint = pretrained_pipeline(pretrained, revision)
        else:
            self.pipeline, self.blueprint = empty_pipeline(blueprint), blueprint
        for name, part in self.pipeline.model.named_children():
            self.add_module(name, part)
        for module in self.modules():
            if type(module) is nn.Linear:  # the same weights and hooks, with a faster product
                module.__class__ = Linear
        self.is_bolt = self.blueprint["config"]["architectures"] == [BOLT]
        self.channels, self.settings = channels, self.pipeline.model.chronos_config
        if not self.is_bolt and channels > _MOST_JOINT_CHANNELS:
            raise UsageError(
                f"Chronos-2 takes up to {_MOST_JOINT_CHANNELS} channels here, not {channels}. "
                "Choose fewer, or a Chronos-Bolt model."
            )

    def arguments(self, values: Tensor) -> dict[str, Tensor]:
        """Returns the model's arguments for (batch, time, channel), with a row for each channel.

        Chronos-2 reads a window's channels together, and Chronos-Bolt each on its own.
        """
        context = values.mT.flatten(0, 1)
        if self.is_bolt:
            return {"context": context}
        groups = torch.arange(len(values), device=values.device).repeat_interleave(self.channels)
        return {"context": context, "group_ids": groups}

    def patch_ends(self, steps: int, device: torch.device) -> Tensor:
        """Returns the last step of each patch. They are counted back from the window's end."""
        size = self.settings.input_patch_size
        count = math.ceil(min(steps, self.settings.context_length) / size)
        return steps - 1 - size * torch.arange(count, device=device).flip(0)

    @staticmethod
    def has_patches(layer: str) -> bool:
        """Returns whether the layer is known to have a point for each patch of each channel."""
        return bool(_ENCODER_LAYER.fullmatch(layer))
