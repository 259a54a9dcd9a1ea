"""Recovering a series' hidden values and, for SMart, its recurrence plots."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torchmetrics import MeanMetric

from tsrep.data.cases.batches import Batch
from tsrep.data.cases.masked import PretrainingData
from tsrep.data.cases.module import cases_to_predict
from tsrep.errors import UsageError
from tsrep.models.recurrence import Plot, RecurrenceLoss
from tsrep.models.tst import TST
from tsrep.tasks.base import Prediction, Query
from tsrep.tasks.baselines import Difference
from tsrep.tasks.encoder import EncoderTask
from tsrep.tasks.metrics import Errors, with_baseline
from tsrep.tasks.naive import interpolation, step_size
from tsrep.tasks.pretrain.config import RecurrenceConfig
from tsrep.tasks.pretrain.exports import filled, representations


class Recovered(NamedTuple):
    """The model's estimates of a batch's values and recurrence plots."""

    values: Tensor
    plots: dict[tuple[int, int], tuple[Plot, Tensor]]
    """The true plot and its estimate, by layer and order."""


class PretrainTask(EncoderTask):
    """Trains an encoder to recover hidden values and, for SMart, recurrence plots.

    `mse` is over the hidden values. The baseline interpolates them linearly. With
    `from_baseline`, the model reads that interpolation and learns a correction to it.
    """

    monitor = "val/loss"
    outputs = ("filled", "representations", "step_representations")
    load_data = staticmethod(PretrainingData.load)

    def __init__(
        self,
        *arguments: Any,
        recurrence: Mapping[str, Any] | None = None,
        from_baseline: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__(*arguments, recurrence=recurrence, from_baseline=from_baseline, **settings)
        self.from_baseline = from_baseline
        if (shape := self.encoding_shape())[:-1] != (self.scaler.steps,):
            raise UsageError("To be pretrained, a model must return (batch, steps, features).")
        width = shape[-1]
        objective = RecurrenceConfig(**(recurrence or {}))
        self.weight = objective.weight
        channels = [len(self.scaler.mean), *self.metadata.source_channels]
        if (self.weight or len(channels) > 1) and not isinstance(self.network, TST):
            raise UsageError("recurrence.weight and data.sources need TST, or a subclass of it.")
        self.plots = None
        if self.weight:
            layers = len(self.network.get_submodule("layers"))  # type: ignore[arg-type]
            self.plots = RecurrenceLoss(width, layers, objective.mode, literal=objective.literal)
        # Univariate sets share their maps in and out. Any other set has its own.
        self._owners = [str(channels.index(1) if n == 1 else own) for own, n in enumerate(channels)]
        sizes = dict(zip(self._owners, channels, strict=True))
        self.heads = nn.ModuleDict({key: nn.Linear(width, n) for key, n in sizes.items()})
        self.projections, self.hidden_marks = nn.ModuleDict(), nn.ModuleDict()
        if isinstance(self.network, TST):
            new_map = self.network.new_input_map
            self.projections.update({key: new_map(n) for key, n in sizes.items() if key != "0"})
            if from_baseline:  # an interpolated value does not show that it is hidden, as 0 does
                self.hidden_marks.update({key: new_map(n) for key, n in sizes.items()})
        if from_baseline:
            for parameter in (*self.heads.parameters(), *self.hidden_marks.parameters()):
                nn.init.zeros_(parameter)

    def forward(self, batch: Batch) -> Tensor:
        """Predicts every value from those that are known and not hidden."""
        return self.recover(batch, plots=False).values

    def recover(self, batch: Batch, *, plots: bool = True) -> Recovered:
        """Predicts every value and, if `plots` and the run has that loss, the recurrence plots."""
        # A missing value is hidden too: its interpolation would give away its neighbours.
        shown = batch.known if batch.hidden is None else batch.known & ~batch.hidden
        visible, owner = batch.values * shown, self._owners[batch.source]
        real, recovered = batch.real[..., None], {}
        if self.from_baseline:
            visible = interpolation(batch.values, shown) * real
        if isinstance(self.network, TST):
            project = self.network.projection if owner == "0" else self.projections[owner]
            tokens = project(visible)
            if self.from_baseline:
                tokens = tokens + self._marks(owner, (real & ~shown).to(visible.dtype))
            encoded, outputs = self.network.encode(tokens, batch.real)
            if plots and self.plots and batch.hidden is not None:
                fixed = None if self.training else torch.Generator().manual_seed(0)
                steps = [self.network.to_steps(each)[:, : real.shape[1]] for each in outputs]
                recovered = self.plots.recover(
                    steps, batch.values, batch.known, batch.hidden, fixed
                )
        else:
            encoded = self.forward_network(self.network, batch._replace(values=visible))
        values = self.heads[owner](encoded)
        if self.from_baseline:
            values = visible + values * step_size(visible, batch.real)[:, None]
        return Recovered(values, recovered)

    def _marks(self, owner: str, hidden: Tensor) -> Tensor:
        """Returns what to add to the tokens, to show which of their values are hidden."""
        marks: Any = self.hidden_marks[owner]
        # The bias must not learn, or the encoder would rely on it where it is later used alone.
        return marks(hidden) - marks.bias + marks.bias.detach()

    def training_loss(self, batch: Batch) -> Tensor:
        assert batch.hidden is not None
        with _statistics_kept(self.network) if batch.source else nullcontext():
            recovered = self.recover(batch)
        errors = (recovered.values - batch.values) * batch.hidden
        loss = errors.square().sum() / batch.hidden.sum().clamp(min=1)
        if self.plots:
            self.log_loss(loss, len(errors), "train/mse")
            loss = loss + self.weight * self.plots(recovered.plots)
        self.log_loss(loss, len(errors))
        if self.trainer.world_size > 1:  # which wants a gradient for the other sets' maps too
            loss = loss + 0 * sum(parameter.sum() for parameter in self.parameters())
        return loss

    def on_validation_epoch_start(self) -> None:
        self._errors = Errors(self.device)
        # In a tuple, so that it does not become a part of this module.
        self._plot_loss = (MeanMetric(nan_strategy="disable").to(self.device),)

    def on_test_epoch_start(self) -> None:
        self._errors, self._baseline = Errors(self.device), Errors(self.device)
        self._difference = Difference()

    def validation_step(self, batch: Batch) -> None:
        recovered = self.recover(batch)
        self._score(self._errors, recovered.values, batch)
        if self.plots:
            self._plot_loss[0].update(self.plots(recovered.plots), len(batch.values))

    def test_step(self, batch: Batch) -> None:
        assert batch.hidden is not None
        prediction, naive = self(batch), interpolation(batch.values, batch.known & ~batch.hidden)
        self._score(self._errors, prediction, batch)
        self._score(self._baseline, naive, batch)
        self._difference.add_squared(prediction, naive, batch.values.where(batch.hidden, torch.nan))

    def on_validation_epoch_end(self) -> None:
        scores = {"mse": self._errors.scores()["mse"]}
        if self.plots:
            scores["recurrence"] = float(self._plot_loss[0].compute())
        loss = scores["mse"] + self.weight * scores.get("recurrence", 0)
        self.log_scores("val", {"loss": loss} | scores)

    def on_test_epoch_end(self) -> None:
        scores = with_baseline(self._errors, self._baseline)
        self.log_scores("test", scores | self._difference.scores())

    def predict(self, query: Query) -> Prediction:
        cases = cases_to_predict(query.data, self.metadata, is_new=query.is_new)
        if query.output == "filled":
            return filled(self, cases)
        return representations(self, cases, by_step=query.output == "step_representations")

    def figure_data(self, data: PretrainingData) -> dict[str, Any]:
        """Returns the first channel and the plots of one validation series with hidden values."""
        held = data.train if data.val is None else data.val
        assert held.hidden is not None
        batch = held.take([int(held.hidden[..., 0].any(1).int().argmax())])
        if self.plots:  # which would show the padding
            batch = batch.take((slice(None), slice(int(batch.real.sum()))))
        assert batch.hidden is not None
        recovered, mean, std = self.recover(batch), self.scaler.mean[0], self.scaler.std[0]
        truth = batch.values.where(batch.known, torch.nan)
        arrays = {
            "imputation/truth": truth[0, :, 0] * std + mean,
            "imputation/hidden": batch.hidden[0, :, 0],
            "imputation/recovered": recovered.values[0, :, 0] * std + mean,
        }
        if recovered.plots:
            pair = max(recovered.plots)
            plot, guess = recovered.plots[pair]
            arrays |= {
                "recurrence/true": plot.distances[0],
                "recurrence/recovered": guess[0],
                "recurrence/scored": plot.scored[0],
                "recurrence/pair": torch.tensor(pair),
            }
        return {name: array.numpy() for name, array in arrays.items()}

    def _score(self, errors: Errors, prediction: Tensor, batch: Batch) -> None:
        assert batch.hidden is not None
        std = torch.tensor(self.scaler.std, dtype=torch.float64, device=self.device)
        errors.add(prediction, batch.values.where(batch.hidden, torch.nan), std)


@contextmanager
def _statistics_kept(network: nn.Module) -> Iterator[None]:
    """Keeps a source's batch out of batch norm's running statistics: only the target is scored."""
    with ExitStack() as undo:
        for module in network.modules():
            if isinstance(module, nn.BatchNorm1d):
                undo.callback(setattr, module, "momentum", module.momentum)
                module.momentum = 0.0
        yield
