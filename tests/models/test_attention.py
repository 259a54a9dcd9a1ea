import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from tests.forecasters import build, inputs, noise, outputs
from tsrep.models.layers import dropped_attention
from tsrep.models.layers.attention import Attention, ProbSparseAttention
from tsrep.models.layers.embedding import sinusoids

causal_or_not = pytest.mark.parametrize("causal", [False, True])


def attend(query, keys, values):
    return (keys @ query / math.sqrt(len(query))).softmax(0) @ values


@causal_or_not
@pytest.mark.parametrize("training", [False, True])
def test_attention_equals_a_loop_over_queries(causal, training):
    q, k, v = noise(3, 2, 11, 6)
    output = Attention(heads=2, dropout=1e-12, causal=causal).train(training)(q, k, v)
    for head in (slice(0, 3), slice(3, 6)):
        for t in range(11):
            seen = slice(t + 1 if causal else None)
            expected = attend(q[1, t, head], k[1, seen, head], v[1, seen, head])
            torch.testing.assert_close(output[1, t, head], expected)


@causal_or_not
@pytest.mark.parametrize("longest_matrix", [0, 41])
def test_sparse_attention_equals_a_loop_over_queries(monkeypatch, causal, longest_matrix):
    monkeypatch.setattr("tsrep.models.layers.attention.MAX_MATRIX_LENGTH", longest_matrix)
    q, k, v = noise(3, 2, 41, 6)
    layer = ProbSparseAttention(41, heads=2, factor=3, causal=causal).eval()
    assert layer.samples.shape == (3 * math.ceil(math.log(41)), 41)
    output = layer(q, k, v)
    for head in (slice(0, 3), slice(3, 6)):
        queries, keys, values = q[1, :, head], k[1, :, head], v[1, :, head]
        sampled = [keys[layer.samples[:, t]] @ queries[t] for t in range(41)]
        ranked = sorted(range(41), key=lambda t: sampled[t].sum() / 41 - sampled[t].max())
        for t in range(41):
            seen = slice(t + 1 if causal else None)
            lazy = values[seen].sum(0) if causal else values.mean(0)
            expected = attend(queries[t], keys[seen], values[seen]) if t in ranked[:12] else lazy
            torch.testing.assert_close(output[1, t, head], expected)


def test_sparse_attention_draws_new_keys_in_training():
    layer, (q, k, v) = ProbSparseAttention(41, heads=2, factor=1), noise(3, 2, 41, 6)
    assert not torch.equal(layer(q, k, v), layer(q, k, v))


def test_positions_are_sines_and_cosines_for_an_odd_width_too():
    table = sinusoids(noise(1, 50, 5))
    angles = [37 * 10_000 ** (-2 * i / 5) for i in range(3)]
    expected = [wave(angle) for angle in angles for wave in (math.sin, math.cos)][:5]
    assert table[37].tolist() == pytest.approx(expected, abs=1e-5)


def as_torch_layer(layer):
    """torch's own Transformer layer with the same weights."""
    decodes = hasattr(layer, "cross_mixer")
    kind = nn.TransformerDecoderLayer if decodes else nn.TransformerEncoderLayer
    stock = kind(8, 2, 16, activation="gelu", batch_first=True).double().eval()
    mixers = {"self_attn": layer.mixer} | ({"multihead_attn": layer.cross_mixer} if decodes else {})
    for name, mixer in mixers.items():
        attention, maps = getattr(stock, name), (mixer.query, mixer.key, mixer.value)
        attention.in_proj_weight.data = torch.cat([linear.weight for linear in maps])
        attention.in_proj_bias.data = torch.cat([linear.bias for linear in maps])
        attention.out_proj = mixer.output
    stock.linear1, stock.linear2 = layer.feed_forward[0], layer.feed_forward[3]
    return stock


def test_the_transformer_equals_torchs_layers():
    model, (past, calendar) = build("transformer"), inputs(2)
    embed = model.encoder_embedding
    x = embed.values(past) + embed.calendar(calendar[:, :40])
    x, probes = x + sinusoids(x), []
    for layer in model.encoder:
        probes.append(x := as_torch_layer(layer)(x))
    y = torch.cat([past[:, 20:], torch.zeros(2, 17, 3)], 1)
    y = model.decoder_embedding(y, calendar[:, 20:])
    mask = nn.Transformer.generate_square_subsequent_mask(37, dtype=torch.float64)
    probes.append(y := as_torch_layer(model.decoder[0])(y, F.layer_norm(x, [8]), mask))
    probes.append(model.projection(F.layer_norm(y, [8])))
    torch.testing.assert_close(list(outputs(model, past, calendar).values()), probes)
    torch.testing.assert_close(model(past, calendar), probes[-1][:, -17:])


def test_informer_halves_the_length_between_encoder_layers():
    model, batch = build("informer"), inputs(2)
    first, second, *_ = outputs(model, *batch).values()
    [distilling] = model.distilling
    x = F.elu(distilling.convolution(first) / math.sqrt(1 + 1e-5))
    pooled = torch.stack([x[:, max(0, t - 1) : t + 2].amax(1) for t in range(0, 40, 2)], 1)
    torch.testing.assert_close(second, model.encoder[1](pooled))


def test_itransformer_equals_torchs_layers_over_channel_tokens():
    model, (past, calendar) = build("itransformer"), inputs(2)
    mean, scale = past.mean(1, keepdim=True), (past.var(1, False, True) + 1e-5).sqrt()
    x = model.embedding(torch.cat([(past - mean) / scale, calendar[:, :40]], 2).mT)
    for layer in model.encoder:
        x = as_torch_layer(layer)(x)
    forecast = F.linear(F.layer_norm(x, [8]), model.head.weight, model.head.bias)[:, :3].mT
    torch.testing.assert_close(model(past, calendar), forecast * scale + mean)
    torch.testing.assert_close(outputs(model, past, calendar)["channels.1"], x[:, :3])


@causal_or_not
@pytest.mark.parametrize("keys", [7, 19])
@pytest.mark.parametrize(("kept", "piece"), [(10**6, 10**6), (10**6, 300), (0, 300), (0, 40)])
def test_dropped_attention_and_its_gradient_equal_the_plain_form(
    monkeypatch, causal, keys, kept, piece
):
    monkeypatch.setattr(dropped_attention, "_MOST_KEPT_WEIGHTS", kept)
    monkeypatch.setattr(dropped_attention, "_PIECE_WEIGHTS", piece)
    q, k, v = (noise(2, 3, n, keys, seed=i).requires_grad_() for i, n in enumerate([9, keys, keys]))
    real = torch.arange(keys) < torch.tensor([[keys], [keys - 3]])

    def attended(values):
        torch.manual_seed(0)
        return dropped_attention.dropped_attention(q, k, values, real, 0.25, causal)

    is_kept = attended(torch.eye(keys).double().expand_as(v)) > 0  # the weights themselves
    is_seen = real[:, None, None] & torch.ones(9, keys, dtype=bool).tril(0 if causal else keys)
    assert is_kept[is_seen.expand_as(is_kept)].double().mean() == pytest.approx(0.75, abs=0.08)
    weights = (q @ k.mT / math.sqrt(keys)).masked_fill(~is_seen, -math.inf).softmax(-1)
    expected, output = weights * is_kept / 0.75 @ v, attended(v)
    torch.testing.assert_close(output, expected)

    gradient, state = noise(*q.shape, seed=5), torch.manual_seed(1).get_state()
    torch.testing.assert_close(
        *(torch.autograd.grad(x, (q, k, v), gradient) for x in (output, expected))
    )
    assert torch.equal(torch.get_rng_state(), state)
