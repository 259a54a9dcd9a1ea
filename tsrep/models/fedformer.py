"""FEDformer with Fourier blocks (Zhou et al. 2022)."""

from tsrep.errors import UsageError
from tsrep.models.autoformer_base import DecomposingForecaster
from tsrep.models.forecaster import Shape, require_heads, require_positive
from tsrep.models.layers.fourier import FourierCross, FourierSelf
from tsrep.models.layers.sublayers import Mixer


class FEDformer(DecomposingForecaster):
    """A decomposing forecaster that mixes time steps at a random set of frequencies.

    Args:
        heads: The number of heads in each Fourier block. It must divide `d_model`.
        modes: The most frequencies that each Fourier block keeps.
        as_published: Keeps the released code's faults, which the geometry paper measured.
    """

    def __init__(
        self,
        shape: Shape,
        *,
        d_model: int = 512,
        d_ff: int = 2048,
        heads: int = 8,
        encoder_layers: int = 2,
        decoder_layers: int = 1,
        window: int = 24,
        modes: int = 64,
        dropout: float = 0.05,
        label_length: int | None = None,
        as_published: bool = False,
    ) -> None:
        require_heads(heads, d_model)
        require_positive(modes=modes)
        label_length = shape.label_length(label_length)
        encoded, decoded = shape.lookback, label_length + shape.horizon
        if min(encoded, decoded) < 2:
            raise UsageError("Its encoder and decoder each need at least 2 steps.")
        settings = (d_model, heads, modes, as_published)
        shared = FourierSelf(encoded, *settings)  # as published, by all encoder layers

        # The Fourier blocks never read values, nor the self block keys, so those maps are left out.
        super().__init__(
            shape,
            encoder_mixer=lambda: Mixer(shared, d_model, dropout, maps=1),
            decoder_mixer=lambda: Mixer(FourierSelf(decoded, *settings), d_model, dropout, maps=1),
            cross_mixer=lambda: Mixer(
                FourierCross(decoded, encoded, *settings), d_model, dropout, maps=2
            ),
            d_model=d_model,
            d_ff=d_ff,
            encoder_layers=encoder_layers,
            decoder_layers=decoder_layers,
            window=window,
            dropout=dropout,
            label_length=label_length,
        )
