import numpy as np
import pytest
import torch
from torch import nn

from tsrep import columns, measure
from tsrep.probing import rows


def spread(layer):
    return {"spread": layer.cloud.points.std(), "reason": "a caveat"}


def declare(monkeypatch, name):
    column = columns.Column(name, "", function=f"{__name__}:spread")
    monkeypatch.setattr(rows, "COLUMNS", (*columns.COLUMNS, column))
    monkeypatch.setitem(columns.TYPES, name, column.dtype)


def test_a_new_column_takes_a_function_and_a_declaration(monkeypatch):
    declare(monkeypatch, "spread")
    table = measure(nn.Sequential(nn.Identity()), [3 * torch.randn(100, 20, 4)], ["0"])
    assert table["spread"].item() == pytest.approx(3, rel=0.05)
    assert "spread: a caveat" in table["reason"].item()
    assert np.isfinite(columns.geometry_scalars(table.assign(epoch=0))["geometry/spread/0"])


def test_a_value_that_is_not_declared_is_not_dropped_in_silence(monkeypatch):
    declare(monkeypatch, "misspelt")
    with pytest.raises(KeyError, match="Declare spread"):
        measure(nn.Sequential(nn.Identity()), [torch.randn(100, 20, 4)], ["0"])
