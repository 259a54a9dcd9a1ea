import numpy as np
import pytest
import torch

from tests.forecasters import build, noise
from tsrep.models.layers.fourier import FourierCross, FourierSelf

both_forms = pytest.mark.parametrize("as_published", [False, True])


def prepared(block):
    """With weights of order one, where the published ones would vanish in any tolerance."""
    block.double().weight.data = noise(*block.weight.shape, seed=9)
    return block, torch.view_as_complex(block.weight.data).numpy()


def head_spectra(x):
    """(batch, head, feature, bin) for two heads."""
    batch, length, width = x.shape
    return np.fft.rfft(x.numpy().reshape(batch, length, 2, width // 2).transpose(0, 2, 3, 1))


def to_time(spectra, length, as_published):
    signal = np.fft.irfft(spectra, n=length)
    ordered = signal if as_published else signal.transpose(0, 3, 1, 2)
    return torch.from_numpy(ordered.reshape(len(signal), length, -1))


@both_forms
@pytest.mark.parametrize("length", [24, 31])
def test_the_self_block_equals_a_loop_over_modes(as_published, length):
    block, weight = prepared(FourierSelf(length, 6, 2, 5, as_published))
    x = noise(3, length, 6)
    q = head_spectra(x)
    out = np.zeros_like(q)
    for j, mode in enumerate(block.modes.tolist()):
        for head in range(2):
            out[:, head, :, j if as_published else mode] = q[:, head, :, mode] @ weight[j, head]
    torch.testing.assert_close(block(x), to_time(out, length, as_published))


@both_forms
def test_the_cross_block_equals_a_loop_over_modes(as_published):
    block, weight = prepared(FourierCross(31, 20, 6, 2, 5, as_published))
    x, context = noise(3, 31, 6) / 8, noise(3, 20, 6, seed=1) / 4
    q, k = head_spectra(x), head_spectra(context)
    out = np.zeros_like(q)
    for j, mode in enumerate(block.modes.tolist()):
        for key_mode in block.key_modes.tolist():
            score = (q[..., mode] * k[..., key_mode]).sum(-1, keepdims=True)
            a = np.tanh(score) if as_published else np.tanh(score.real) + 1j * np.tanh(score.imag)
            out[..., mode] += np.einsum("bhi,hio->bho", a * k[..., key_mode], weight[j]) / 6**2
    torch.testing.assert_close(block(x, context), to_time(out, 31, as_published))


@both_forms
def test_only_the_corrected_block_moves_its_response_with_the_input(as_published):
    block, _ = prepared(FourierSelf(24, 6, 2, 5, as_published))
    pulse = torch.zeros(1, 24, 6).double()
    pulse[0, 3] = 1
    assert torch.allclose(block(pulse.roll(5, 1)), block(pulse).roll(5, 1)) != as_published


def test_modes_are_distinct_and_the_encoder_shares_one_block():
    model = build("fedformer", modes=64)
    first, second = (layer.mixer for layer in model.encoder)
    assert first.inner is second.inner
    assert first.query is not second.query
    assert first.inner.modes.tolist() == list(range(20))
    assert not first.inner.as_published
    assert 0 <= first.inner.weight.min() < first.inner.weight.max() < 1 / 8**2
