"""Forecasting a window's future from its past."""

from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from tsrep.data.named import load_named
from tsrep.data.windows import ForecastData, Windows
from tsrep.models.forecaster import Forecaster, Shape
from tsrep.registry import model_class
from tsrep.tasks.base import Task
from tsrep.tasks.scores import ForecastErrors


class ForecastTask(Task):
    """Loss, `mse` and `mae` are in standardised units; `*_original` are in the data's own."""

    monitor = "val/mse"
    network: Forecaster

    def __init__(self, model: dict[str, Any], data: dict[str, Any], optim: dict[str, Any]) -> None:
        super().__init__(model, data, optim)
        channels = len(data["columns"])
        shape = Shape(data["lookback"], data["horizon"], channels, len(data["calendar_features"]))
        arguments = dict(model)
        self.network = model_class(arguments.pop("name"))(shape, **arguments)
        self.targets = [data["columns"].index(column) for column in data["targets"]]

    @staticmethod
    def load_data(seed: int, **settings: Any) -> ForecastData:
        series = load_named(settings.pop("name"), settings.pop("root"))
        if (channels := settings.pop("channels")) is not None:
            series = series.select(channels)
        return ForecastData(series, seed=seed, **settings)

    def forward(self, batch: Windows) -> Tensor:
        return self.network(batch.past, batch.calendar)

    def probe(self, network: nn.Module, batch: Windows) -> Tensor:
        return network(batch.past, batch.calendar)

    def moments(self, batch: Windows, layer: str) -> Tensor | None:
        return self.network.moments(layer, batch.start)

    def training_step(self, batch: Windows) -> Tensor | None:
        loss = F.mse_loss(*self._forecast_and_truth(batch))
        self.log("train/loss", loss, on_step=False, on_epoch=True, batch_size=len(batch.past))
        return loss if loss.requires_grad else None  # a baseline has nothing to learn

    def on_validation_epoch_start(self) -> None:
        std = self.hparams["data"]["std"]
        self._errors = ForecastErrors([std[channel] for channel in self.targets], self.device)

    on_test_epoch_start = on_validation_epoch_start

    def validation_step(self, batch: Windows) -> None:
        self._errors.add(*self._forecast_and_truth(batch))

    def test_step(self, batch: Windows) -> None:
        self._errors.add(*self._forecast_and_truth(batch))

    def on_validation_epoch_end(self) -> None:
        scores = self._errors.scores()
        self.log_dict({"val/mse": scores["mse"], "val/mae": scores["mae"]})

    def on_test_epoch_end(self) -> None:
        scores = self._errors.scores()
        self.log_dict({f"test/{name}": score for name, score in scores.items()})

    def _forecast_and_truth(self, batch: Windows) -> tuple[Tensor, Tensor]:
        forecast = self(batch)
        if forecast.shape != batch.future.shape:  # the loss would broadcast
            raise RuntimeError(
                f"The model returned {tuple(forecast.shape)}, not {tuple(batch.future.shape)}."
            )
        return forecast[..., self.targets], batch.future[..., self.targets]
