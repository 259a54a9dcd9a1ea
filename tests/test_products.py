import pytest
import torch
import torch.nn.functional as F

from tests.forecasters import noise
from tsrep.utils import products


@pytest.fixture(autouse=True)
def onednn_everywhere(monkeypatch):
    monkeypatch.setattr(products, "_onednn_is_faster", lambda: True)
    monkeypatch.setattr(products, "_LEAST_WORK", 1)


def assert_same_with_gradients(fast, plain, *tensors):
    exact = [each.requires_grad_() for each in tensors]
    single = [each.detach().float().requires_grad_() for each in tensors]
    output, expected = fast(*single), plain(*exact)
    gradient = noise(*expected.shape, seed=9)
    found = [output, *torch.autograd.grad(output, single, gradient.float())]
    wanted = [expected, *torch.autograd.grad(expected, exact, gradient)]
    torch.testing.assert_close(found, [each.float() for each in wanted], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("shape", [(24,), (1, 1), (700, 40), (5, 3, 70, 24)])
@pytest.mark.parametrize("outputs", [1, 33])
def test_linear_equals_torchs(shape, outputs):
    weight, bias = noise(shape[-1], outputs, seed=1).T, noise(outputs, seed=2)
    assert_same_with_gradients(
        products.linear,
        F.linear,
        noise(*shape[::-1]).permute(*range(len(shape))[::-1]),
        weight,
        bias,
    )


@pytest.mark.parametrize("features", [3, 40])
def test_a_map_along_time_equals_a_product(features):
    matrix, x = noise(30, 50), noise(17, 50, features, seed=1)
    assert_same_with_gradients(products.along_time, torch.matmul, matrix, x)
