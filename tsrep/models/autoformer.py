"""Autoformer (Wu et al. 2021)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tsrep.errors import UsageError
from tsrep.models.forecaster import Forecaster, Shape, require_positive
from tsrep.models.layers.autocorrelation import AutoCorrelation
from tsrep.models.layers.decomposition import Decomposition, SeasonNorm
from tsrep.models.layers.embedding import CircularConvolution, StepEmbedding
from tsrep.models.layers.sublayers import FeedForward, Mixer


class Autoformer(Forecaster):
    # The geometry paper's seven. It skips the decoder's first season, and its last probe is the
    # seasonal part of the output, label steps included; `forecast` can be asked for.
    probes = ("encoder.*.season*", "decoder.*.season2", "decoder.*.season3", "projection")

    def __init__(
        self,
        shape: Shape,
        *,
        d_model: int = 512,
        d_ff: int = 2048,
        encoder_layers: int = 2,
        decoder_layers: int = 1,
        window: int = 25,
        factor: float = 3.0,
        dropout: float = 0.05,
        label_length: int | None = None,
    ) -> None:
        super().__init__(shape)
        require_positive(d_model=d_model, d_ff=d_ff, window=window, factor=factor)
        require_positive(encoder_layers=encoder_layers, decoder_layers=decoder_layers)
        self.label_length = shape.lookback // 2 if label_length is None else label_length
        if not 0 <= self.label_length <= shape.lookback:
            raise UsageError(
                f"model.label_length must be from 0 to the lookback, {shape.lookback}."
            )

        def mixer() -> Mixer:
            return Mixer(AutoCorrelation(factor), d_model, dropout)

        def embedding() -> StepEmbedding:
            return StepEmbedding(shape.channels, shape.calendar_features, d_model, dropout)

        self.decomposition = Decomposition(window)
        self.encoder_embedding = embedding()
        self.encoder = nn.Sequential(
            *(EncoderLayer(mixer(), d_model, d_ff, window, dropout) for _ in range(encoder_layers))
        )
        self.encoder_norm = SeasonNorm(d_model)
        self.decoder_embedding = embedding()
        self.decoder = nn.ModuleList(
            DecoderLayer(mixer(), mixer(), shape.channels, d_model, d_ff, window, dropout)
            for _ in range(decoder_layers)
        )
        self.decoder_norm = SeasonNorm(d_model)
        self.projection = nn.Linear(d_model, shape.channels)
        self.forecast = nn.Identity()

    def forward(self, past: Tensor, calendar: Tensor) -> Tensor:
        lookback, horizon = self.shape.lookback, self.shape.horizon
        encoded = self.encoder(self.encoder_embedding(past, calendar[:, :lookback]))
        encoded = self.encoder_norm(encoded)

        # The decoder covers the last label_length observed steps and the horizon.
        first = lookback - self.label_length
        season, trend = self.decomposition(past)
        level = past.mean(1, keepdim=True).expand(-1, horizon, -1)
        trend = torch.cat([trend[:, first:], level], dim=1)
        x = self.decoder_embedding(
            F.pad(season[:, first:], (0, 0, 0, horizon)), calendar[:, first:]
        )
        for layer in self.decoder:
            x, trend_change = layer(x, encoded)
            trend = trend + trend_change
        return self.forecast((self.projection(self.decoder_norm(x)) + trend)[:, -horizon:])

    def moments(self, layer: str, starts: Tensor) -> Tensor | None:
        lookback, end = self.shape.lookback, self.shape.lookback + self.shape.horizon
        if layer.startswith(("decoder", "projection")):
            # The cross-mixer's keys and values come from the encoder.
            from_encoder = layer.endswith(("cross_mixer.key", "cross_mixer.value"))
            first, stop = (0, lookback) if from_encoder else (lookback - self.label_length, end)
        else:
            first, stop = (lookback, end) if layer == "forecast" else (0, lookback)
        return starts[:, None] + torch.arange(first, stop, device=starts.device)


class EncoderLayer(nn.Module):
    def __init__(
        self, mixer: nn.Module, d_model: int, d_ff: int, window: int, dropout: float
    ) -> None:
        super().__init__()
        self.mixer = mixer
        self.season1 = Decomposition(window)
        self.feed_forward = FeedForward(d_model, d_ff, dropout, bias=False)
        self.season2 = Decomposition(window)

    def forward(self, x: Tensor) -> Tensor:
        x, _ = self.season1(x + self.mixer(x, x))
        x, _ = self.season2(x + self.feed_forward(x))
        return x


class DecoderLayer(nn.Module):
    def __init__(
        self,
        mixer: nn.Module,
        cross_mixer: nn.Module,
        channels: int,
        d_model: int,
        d_ff: int,
        window: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.mixer = mixer
        self.season1 = Decomposition(window)
        self.cross_mixer = cross_mixer
        self.season2 = Decomposition(window)
        self.feed_forward = FeedForward(d_model, d_ff, dropout, bias=False)
        self.season3 = Decomposition(window)
        self.trend = CircularConvolution(d_model, channels)

    def forward(self, x: Tensor, encoded: Tensor) -> tuple[Tensor, Tensor]:
        """The season, and what to add to the running trend."""
        x, trend1 = self.season1(x + self.mixer(x, x))
        x, trend2 = self.season2(x + self.cross_mixer(x, encoded))
        x, trend3 = self.season3(x + self.feed_forward(x))
        return x, self.trend(trend1 + trend2 + trend3)
