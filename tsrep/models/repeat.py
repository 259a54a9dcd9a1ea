"""The baseline that every forecaster should beat."""

from torch import Tensor

from tsrep.models.forecaster import Forecaster


class RepeatLast(Forecaster):
    """Repeats the last observed value."""

    def forward(self, past: Tensor, calendar: Tensor) -> Tensor:
        return past[:, -1:].expand(-1, self.shape.horizon, -1)
