import math

import pytest
import torch
import torch.nn.functional as F

from tsrep.models.tst import TST


def small(steps=9, channels=3, dropout=0.0):
    torch.manual_seed(0)
    return TST(steps, channels, d_model=8, d_ff=12, heads=2, encoder_layers=2, dropout=dropout)


def ragged(lengths, steps, channels=3):
    real = torch.arange(steps) < torch.tensor(lengths)[:, None]
    values = torch.randn(len(lengths), 20, channels, generator=torch.Generator().manual_seed(1))
    return values[:, :steps].double(), real


def plain_tst(model, series):
    """The specification's equations, on a list of series that were never padded."""

    def batch_norm(parts, norm):
        rows = torch.cat(parts)
        scale = (rows.var(0, correction=0) + 1e-5).sqrt()
        return [(x - rows.mean(0)) / scale * norm.weight + norm.bias for x in parts]

    def attend(x, mixer):
        heads = []
        for head in (slice(0, 4), slice(4, 8)):
            q, k, v = (each(x)[:, head] for each in (mixer.query, mixer.key, mixer.value))
            heads.append((q @ k.T / 2).softmax(1) @ v)
        return mixer.output(torch.cat(heads, 1))

    parts = [math.sqrt(8) * model.projection(x) + model.positions[: len(x)] for x in series]
    for layer in model.layers:
        parts = batch_norm([x + attend(x, layer.mixer) for x in parts], layer.mixer_norm)
        first, second = layer.feed_forward[0], layer.feed_forward[3]
        parts = batch_norm([x + second(F.gelu(first(x))) for x in parts], layer.feed_forward_norm)
    return list(map(F.gelu, parts))


@pytest.mark.parametrize("lengths", [(9, 9, 9), (9, 2, 5)])
def test_it_follows_its_equations(lengths):
    model, (values, real) = small().double(), ragged(lengths, 9)
    expected = plain_tst(model, [x[:n] for x, n in zip(values, lengths, strict=True)])
    encoded = model(values, real)
    torch.testing.assert_close(encoded[real], torch.cat(expected))
    assert not encoded[~real].any()


# A rate too small to drop anything still takes the CPU's own attention.
@pytest.mark.parametrize("dropout", [0.0, 1e-12])
def test_extra_padding_changes_no_output_gradient_or_statistic(dropout):
    results = []
    for steps in (7, 16):
        model, (values, real) = small(16, dropout=dropout).double(), ragged((7, 3, 5), steps)
        training = model(values, real)[real]
        training.square().sum().backward()
        gradients = [each.grad for each in model.parameters()]
        results.append([training, gradients, model.state_dict(), model.eval()(values, real)[real]])
    torch.testing.assert_close(*results)


def test_one_seed_starts_every_shape_from_the_same_weights():
    short, long, wide = small(9, 1), small(30, 1), small(9, 5)
    torch.testing.assert_close(short.layers.state_dict(), wide.layers.state_dict())
    assert short.positions.equal(long.positions[:9])
    assert short.positions.equal(wide.positions)
    assert short.projection.weight.equal(long.projection.weight)


def test_a_heads_weights_are_its_rows_of_the_three_matrices():
    mixer = (model := small()).layers[0].mixer
    second = [each.weight[4:].flatten() for each in (mixer.query, mixer.key, mixer.value)]
    assert model.head_weights().shape == (2, 3 * 8**2 // 2)
    assert model.head_weights()[1].equal(torch.cat(second))
