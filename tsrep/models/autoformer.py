"""Autoformer (Wu et al. 2021)."""

from tsrep.models.autoformer_base import DecomposingForecaster
from tsrep.models.forecaster import Shape, require_positive
from tsrep.models.layers.autocorrelation import AutoCorrelation
from tsrep.models.layers.sublayers import Mixer


class Autoformer(DecomposingForecaster):
    """A decomposing forecaster that mixes time steps by auto-correlation in place of attention.

    Args:
        factor: Auto-correlation keeps the best `factor` × ln(length) lags.
    """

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
        require_positive(factor=factor)

        def mixer() -> Mixer:
            return Mixer(AutoCorrelation(factor), d_model, dropout)

        super().__init__(
            shape,
            encoder_mixer=mixer,
            decoder_mixer=mixer,
            cross_mixer=mixer,
            d_model=d_model,
            d_ff=d_ff,
            encoder_layers=encoder_layers,
            decoder_layers=decoder_layers,
            window=window,
            dropout=dropout,
            label_length=shape.label_length(label_length),
        )
