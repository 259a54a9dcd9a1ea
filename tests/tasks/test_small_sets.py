"""The parts of the TST recipe for small sets, each against its plain form."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from tsrep.data.cases.cases import Cases
from tsrep.data.cases.classes import ClassificationData
from tsrep.data.cases.scaler import interpolated
from tsrep.data.cases.settings import ClassificationDataConfig
from tsrep.models.conv_tst import ConvTST, StridedInput
from tsrep.models.layers.pooling import pooled
from tsrep.tasks.naive import interpolation


@pytest.mark.parametrize(("steps", "kernel", "stride"), [(21, 8, 4), (24, 32, 4), (7, 3, 1)])
def test_the_input_map_is_a_centred_convolution(steps, kernel, stride):
    layer, values = StridedInput(3, 5, kernel, stride), torch.randn(2, steps, 3)
    padded = F.pad(values.mT, ((kernel - stride) // 2, kernel))
    plain = F.conv1d(padded, layer.weight.view(5, 3, kernel), layer.bias, stride).mT
    torch.testing.assert_close(layer(values), plain[:, : -(-steps // stride)])


@pytest.mark.parametrize("length", [9, 12, 13])
def test_padding_changes_no_feature(length):
    network = ConvTST(30, 2, kernel=8, d_model=8).eval()
    real = torch.arange(30)[None] < length
    values = torch.randn(1, 30, 2) * real[..., None]
    alone, padded = network(values[:, :length], real[:, :length]), network(values, real)
    torch.testing.assert_close(padded[:, :length], alone)
    assert not padded[:, length:].any()
    torch.testing.assert_close(pooled(padded, real), torch.cat([alone.mean(1), alone.amax(1)], 1))


@pytest.mark.parametrize("share", [0.05, 0.5, 1])
def test_interpolation_is_numpys(share):
    random = np.random.default_rng(0)
    values, shown = random.normal(size=(20, 15, 2)), random.random((20, 15, 2)) < share
    plain = [interpolated(each) for each in np.where(shown, values, np.nan)]
    found = interpolation(torch.tensor(values), torch.tensor(shown))
    np.testing.assert_allclose(found, plain, atol=1e-6)


def test_a_share_of_the_labels_is_stratified_and_keeps_the_scale_of_all_series():
    series = np.random.default_rng(0).normal(size=(103, 9))
    cases = Cases.from_arrays(series, ["a"] * 70 + ["b"] * 30 + ["c"] * 3)
    tenth, half, whole = (
        ClassificationData(cases, None, ClassificationDataConfig(validation=0, label_share=share))
        for share in (0.1, 0.5, 1)
    )
    assert tenth.metadata.counts == [7, 3, 1]
    assert set(tenth.index("train")["series"]) < set(half.index("train")["series"])
    assert tenth.scaler == whole.scaler
    rows = tenth.index("train")["series"].to_numpy() - 1
    assert tenth.train.values.equal(whole.train.values[rows])
