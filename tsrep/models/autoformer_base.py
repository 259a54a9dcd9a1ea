"""The encoder and decoder that Autoformer and FEDformer share. They differ in their mixers."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tsrep.models.forecaster import Forecaster, Shape, require_positive, steps
from tsrep.models.layers.decomposition import Decomposition, SeasonNorm
from tsrep.models.layers.embedding import CircularConvolution, StepEmbedding
from tsrep.models.layers.linear import Linear
from tsrep.models.layers.sublayers import FeedForward


class DecomposingForecaster(Forecaster):
    """An encoder-decoder that splits its sequence into season and trend after every block.

    The three `*_mixer` arguments each build a block that mixes time steps.

    Args:
        d_model: The width of each step's representation.
        d_ff: The hidden width of the feed-forward blocks.
        encoder_layers: The number of encoder layers.
        decoder_layers: The number of decoder layers.
        window: The steps in the moving average that gives the trend.
        dropout: The dropout rate.
        label_length: The observed steps that the decoder starts from. By default half the lookback.
    """

    # The geometry paper's seven. It skips the decoder's first season, and its last probe is the
    # seasonal part of the output, label steps included; `forecast` can be asked for.
    probes = ("encoder.*.season*", "decoder.*.season2", "decoder.*.season3", "projection")

    def __init__(
        self,
        shape: Shape,
        *,
        encoder_mixer: Callable[[], nn.Module],
        decoder_mixer: Callable[[], nn.Module],
        cross_mixer: Callable[[], nn.Module],
        d_model: int,
        d_ff: int,
        encoder_layers: int,
        decoder_layers: int,
        window: int,
        dropout: float,
        label_length: int,
    ) -> None:
        super().__init__(shape)
        require_positive(d_model=d_model, d_ff=d_ff, window=window)
        require_positive(encoder_layers=encoder_layers, decoder_layers=decoder_layers)
        self.label_length = label_length
        sizes = (d_model, d_ff, window, dropout)

        def embedding() -> StepEmbedding:
            return StepEmbedding(shape.channels, shape.calendar_features, d_model, dropout)

        self.decomposition = Decomposition(window)
        self.encoder_embedding = embedding()
        self.encoder = nn.Sequential(
            *(EncoderLayer(encoder_mixer(), *sizes) for _ in range(encoder_layers))
        )
        self.encoder_norm = SeasonNorm(d_model)
        self.decoder_embedding = embedding()
        self.decoder = nn.ModuleList(
            DecoderLayer(decoder_mixer(), cross_mixer(), shape.channels, *sizes)
            for _ in range(decoder_layers)
        )
        self.decoder_norm = SeasonNorm(d_model)
        self.projection = Linear(d_model, shape.channels)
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
        if layer == "forecast":
            return self.future_moments(starts)
        lookback, end = self.shape.lookback, self.shape.lookback + self.shape.horizon
        from_encoder = layer.endswith(("cross_mixer.key", "cross_mixer.value"))
        if layer.startswith(("decoder", "projection")) and not from_encoder:
            return steps(starts, lookback - self.label_length, end)
        return steps(starts, 0, lookback)


class EncoderLayer(nn.Module):
    """A mixer and a feed-forward block, after each of which the trend is removed."""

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
    """A mixer, a cross-mixer and a feed-forward block, each with its trend split off."""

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
        """Returns the season, and what to add to the running trend."""
        x, trend1 = self.season1(x + self.mixer(x, x))
        x, trend2 = self.season2(x + self.cross_mixer(x, encoded))
        x, trend3 = self.season3(x + self.feed_forward(x))
        return x, self.trend(trend1 + trend2 + trend3)
