"""The data module for regression, on each series' label or its own last step."""

import numpy as np
import torch
from numpy.typing import NDArray

from tsrep.data.cases.batches import Batch
from tsrep.data.cases.cases import Cases, kind_of
from tsrep.data.cases.metadata import CaseMetadata, LabelScale
from tsrep.data.cases.module import CaseData, inputs
from tsrep.data.cases.scaler import interpolated
from tsrep.data.cases.settings import RegressionDataConfig
from tsrep.errors import UsageError

_LEAST_SCALE = 1e-3


class RegressionData(CaseData):
    """Serves series with a standardised quantity as the target: their label or last step."""

    settings_class = RegressionDataConfig

    def learn(self, fitted: Cases, whole: Cases) -> None:
        target = self.settings.target
        if target is None and whole.kind == "integers":
            raise UsageError(
                "The labels are whole numbers. Set data.target=label if they are quantities to "
                "predict, or data.target=last_step if they are classes."
            )
        if (target or whole.kind) in ("label", "values"):
            values = _quantities(fitted, "training")
            if values.min() == values.max():
                raise UsageError(f"There is nothing to learn: every target is {values[0, 0]:g}.")
            self.metadata.label = LabelScale(float(values.mean()), float(values.std()))
        else:
            self.notes.append("The target is each series' last step, from the steps before it.")

    def prepared(self, cases: Cases, part: str) -> Batch:
        batch, shift, scale = regression_inputs(cases, self.metadata)
        if self.metadata.label:
            target = torch.from_numpy((_quantities(cases, part) - shift) / scale)
            batch = batch._replace(target=target.float())
        return batch._replace(scale=torch.from_numpy(scale))


def regression_inputs(
    cases: Cases, metadata: CaseMetadata
) -> tuple[Batch, NDArray[np.float64], NDArray[np.float64]]:
    """Returns the cases as a batch, and the shift and scale that give outputs the file's units.

    The shift and scale are (case, output).
    """
    scaler, label = metadata.scaler, metadata.label
    if label:
        ones = np.ones((len(cases), 1))
        return inputs(cases, scaler), label.mean * ones, label.std * ones

    prefixes, targets, shifts, scales = [], [], [], []
    for number, series in enumerate(map(scaler.scaled, cases.series), start=1):
        if len(series) < 3:
            raise UsageError(f"Series {number} is too short to predict its last step from.")
        prefix = series[:-1][-scaler.steps :]
        # Archive series are normalised whole, so their last value is minus the sum of the others.
        filled = interpolated(prefix)
        shift, scale = filled.mean(0), filled.std(0).clip(_LEAST_SCALE)
        prefixes.append((prefix - shift) / scale)
        targets.append((series[-1] - shift) / scale)
        shifts.append(scaler.mean + shift * scaler.std)
        scales.append(scale * scaler.std)
    target = torch.from_numpy(np.array(targets, np.float32))
    return scaler.padded(prefixes)._replace(target=target), np.array(shifts), np.array(scales)


def _quantities(cases: Cases, part: str) -> NDArray[np.float64]:
    if not cases.labels or kind_of(cases.labels) == "classes":
        raise UsageError(
            f"The {part} series have no numbers as their labels. In a table, "
            "data.label_column names them."
        )
    return np.array(cases.labels, dtype=np.float64)[:, None]
