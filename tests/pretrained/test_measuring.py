"""Other people's models, measured with no argument but the batches."""

import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from tests.pretrained.models import shuffled_windows, tiny_pipeline
from tests.strangers import Network, Turning, windows
from tsrep import UsageError, activations, compare, measure

transformers = pytest.importorskip("transformers")
pytest.importorskip("chronos")
pytestmark = pytest.mark.filterwarnings("error:These layers never ran")

BLOCKS = ["encoder.block.0", "encoder.block.1"]
NUMBERS = ["points", "id_distinct", "points_distinct", "radius", "rank", "cka_previous"]


def measured(model, batches, **options):
    return measure(model, batches, points=1200, **options).set_index("layer")


def test_bolt_gives_its_blocks_and_the_same_numbers_padded():
    pipeline, x = tiny_pipeline("bolt"), shuffled_windows(44)[..., 0]
    plain = measured(pipeline, x.split(100))
    assert plain.index.tolist() == [
        *("input_patch_embedding", *BLOCKS, "encoder.final_layer_norm"),
        *("decoder.block.0", "decoder.block.1", "decoder.final_layer_norm"),
        "output_patch_embedding",
    ]
    assert plain["width"].tolist() == [16] * 7 + [9 * 16]
    assert plain["id_distinct"].notna().all()
    assert plain.loc[BLOCKS[0], ["tensor", "tensor_shape"]].tolist() == [
        "output[0]",
        "(100, 7, 16)",
    ]
    padded = measured(pipeline.model, F.pad(x, (30, 0), value=torch.nan).split(100))
    pd.testing.assert_frame_equal(padded[NUMBERS][1:], plain[NUMBERS][1:], rtol=1e-3)


@pytest.mark.parametrize("kind", ["bolt", "2"])
def test_the_tokens_are_the_packages_embeddings_without_register_or_padding(kind):
    pipeline, x = tiny_pipeline(kind), shuffled_windows(40, 7)[..., 0]
    lengths = [40, 33, 8, 17, 40, 24, 30]
    series = [one[-length:] for one, length in zip(x, lengths, strict=True)]
    padded = torch.stack([F.pad(one, (40 - len(one), 0), value=torch.nan) for one in series])
    expected = [pipeline.embed([one])[0][0].reshape(-1, 16)[: -(-len(one) // 8)] for one in series]
    found = activations(pipeline, padded.split(3), pool=None)  # the last batch has one window
    torch.testing.assert_close(found["encoder.final_layer_norm"], torch.cat(expected))
    assert len(found["input_patch_embedding"]) == len(torch.cat(expected))
    assert not [name for name in found if "#" in name or name == "shared"]


def test_forward_gets_the_pipeline_and_a_mask_over_every_token_keeps_the_register():
    pipeline, x = tiny_pipeline("bolt"), shuffled_windows(40, 20)[..., 0]
    found = activations(
        pipeline,
        [x],
        ["encoder.final_layer_norm"],
        forward=lambda pipeline, batch: pipeline.embed(batch),
        mask=lambda batch, layer: (torch.arange(6) == 5).expand(20, -1),
    )
    torch.testing.assert_close(found["encoder.final_layer_norm"], pipeline.embed(x)[0][:, -1])
    assert compare(pipeline, pipeline.model, [x], BLOCKS).iloc[1, 1] == pytest.approx(1)


def patch_model(name, **options):
    sizes = {"num_input_channels": 2, "context_length": 48, "prediction_length": 12, "d_model": 16}
    sizes |= {"patch_length": 8, "patch_stride": 8, "num_hidden_layers": 2, "num_layers": 2}
    config = getattr(transformers, f"{name}Config")(**sizes, **options)
    return getattr(transformers, f"{name}ForPrediction")(config)


@pytest.mark.parametrize(
    ("name", "options", "mask", "stack"),
    [
        ("PatchTST", {}, "past_observed_mask", "model.encoder.layers"),
        ("PatchTST", {"use_cls_token": True}, "past_observed_mask", "model.encoder.layers"),
        ("PatchTSMixer", {}, "observed_mask", "model.encoder.mlp_mixer_encoder.mixers"),
    ],
)
def test_the_patch_models_of_transformers(name, options, mask, stack):
    model, x = patch_model(name, **options), shuffled_windows(48, channels=2)
    blocks = [f"{stack}.0", f"{stack}.1"]
    table = measured(model, [{"past_values": each} for each in x.split(100)])
    assert table.loc[blocks, "width"].tolist() == [16, 16]
    assert table["id_distinct"].notna().all()

    observed = torch.ones_like(x)
    observed[:100, :16] = 0
    batch = {"past_values": x * observed, mask: observed}
    rows = activations(model, [batch], blocks, pool=None).rows[blocks[1]]
    assert rows.groupby("window").size().tolist() == [2 * 4] * 100 + [2 * 6] * 200


def test_informer_has_no_rows_for_its_position_tables():
    sizes = {"context_length": 24, "prediction_length": 12, "d_model": 16, "input_size": 2}
    config = transformers.InformerConfig(**sizes, lags_sequence=[1, 2], num_time_features=1)
    time = torch.linspace(0, 1, 38)[None, :, None].expand(12, -1, -1)
    batches = [
        {
            "past_values": x[:, :26],
            "past_time_features": time[:, :26],
            "past_observed_mask": torch.ones(12, 26, 2),
            "future_values": x[:, 26:],
            "future_time_features": time[:, 26:],
        }
        for x in shuffled_windows(38, channels=2).split(12)  # as many as a table has rows
    ]
    table = measured(transformers.InformerForPrediction(config), batches)
    blocks = [f"model.{side}.layers.{n}" for side in ("encoder", "decoder") for n in (0, 1)]
    assert table.loc[blocks, "width"].tolist() == [16] * 4
    assert table["id_distinct"].notna().all()
    assert table.filter(like="positions", axis=0).empty


def test_a_decoder_does_not_get_the_encoders_padding():
    config = transformers.T5Config(vocab_size=50, d_model=8, d_ff=8, d_kv=4, num_layers=1)
    ids = torch.randint(50, (20, 6))
    real = torch.arange(6) < torch.randint(2, 7, (20, 1))
    batch = {"input_ids": ids, "attention_mask": real, "decoder_input_ids": ids}
    found = activations(transformers.T5Model(config), [batch], ["*.block.0"], pool=None)
    assert [len(each) for each in found.values()] == [real.sum(), 120]


class WithClassToken(nn.Module):
    def __init__(self, batch_first):
        super().__init__()
        self.embed, self.token = nn.Linear(3, 8), nn.Parameter(torch.randn(1, 1, 8))
        self.block = nn.TransformerEncoderLayer(8, 2, 16, batch_first=batch_first)
        self.axis = int(batch_first)

    def forward(self, x):
        tokens = torch.cat([self.token.expand(len(x), -1, -1), self.embed(x)], dim=1)
        return self.block(tokens.movedim(1, self.axis)).movedim(self.axis, 1)


@pytest.mark.parametrize("batch_first", [True, False])
def test_a_class_token_is_no_point(batch_first):
    model, x = WithClassToken(batch_first).eval(), windows()
    x[:, -2:] = 0  # constant too, but steps of the series
    found = activations(model, [x], ["block"], pool=None)["block"]
    torch.testing.assert_close(found, model(x)[:, 1:].flatten(0, 1))


def test_a_collapsed_block_keeps_its_row():
    model = nn.Sequential(nn.Linear(3, 4), nn.Linear(4, 4))
    nn.init.zeros_(model[1].weight)
    assert measured(model, [windows()])["points"].tolist() == [1200, 1]


@pytest.mark.parametrize("channels", [1, 8])
def test_a_layer_with_one_moment_a_window_gets_more_windows_and_the_others_do_not(channels):
    class Pooling(nn.Module):
        def __init__(self):
            super().__init__()
            self.steps, self.pooled = nn.Linear(channels, 6), nn.Linear(20, 6)

        def forward(self, x):
            return self.steps(x), self.pooled(x.mT)

    model, batches = Pooling(), shuffled_windows(20, 2000, channels).split(64)
    table = measured(model, batches)
    assert table["windows"].tolist() == [256, 1024]
    assert table["points_distinct"]["pooled"] > 600
    alone = measured(model, batches, layers=["steps"])
    pd.testing.assert_frame_equal(alone[["id", "radius"]], table[["id", "radius"]][:1])


@pytest.mark.parametrize(
    "pack",
    [lambda x, y: (x, y), lambda x, y: [x, y], lambda x, y: {"labels": y, "x": x}],
)
def test_a_batch_with_its_targets_runs_as_its_inputs_do(pack):
    model, x = Network().eval(), windows()
    found = activations(model, [pack(x, torch.randn(300, 4))], ["head"], pool=None)
    torch.testing.assert_close(found["head"], model(x).flatten(0, 1))


def test_what_cannot_be_called_says_how_to():
    with pytest.raises(UsageError, match=r"may be a mask.*forward="):
        measure(Network(), [(windows(), windows()[..., 0] > 0)])
    with pytest.raises(TypeError, match=r"batch is a dict.*forward="):
        measure(Network(), [{"series": windows()}])
    with pytest.raises(UsageError, match="no torch module"):
        measure(object(), [windows()])


@pytest.mark.parametrize(
    "stem",
    [
        lambda: [nn.Conv1d(3, 8, 3, padding=1), nn.GELU(), nn.Conv1d(8, 8, 2, 2)],
        lambda: [nn.Conv1d(3, 8, 3, padding=1), nn.MaxPool1d(2)],
    ],
)
def test_a_class_token_is_found_after_a_stem_that_shortens_the_series(stem):
    model, x = WithClassToken(True).eval(), windows()
    model.embed = Turning(nn.Sequential(*stem()))
    found = activations(model, [x], ["block"], pool=None)["block"]
    torch.testing.assert_close(found, model(x)[:, 1:].flatten(0, 1))


def test_batches_of_one_window_say_that_the_class_token_may_count():
    table = measured(WithClassToken(True), windows(30).split(1), layers=["embed", "block"])
    assert table["reason"].str.contains("tokens that the model adds").tolist() == [False, True]


class Carrying(nn.Module):
    """Keeps its state from batch to batch."""

    def __init__(self):
        super().__init__()
        self.ids, self.rnn, self.state = nn.Embedding(4, 3), nn.GRU(3, 5, batch_first=True), None

    def forward(self, batch):
        output, self.state = self.rnn(batch["x"] + self.ids(batch["id"])[:, None], self.state)
        return output


def test_a_model_runs_once_a_batch_and_keeps_a_table_that_the_data_indexes():
    model = Carrying()
    batches = [{"x": x, "id": torch.full((10,), n)} for n, x in enumerate(windows(30).split(10))]
    found = activations(model, batches)
    model.state = None
    torch.testing.assert_close(found["rnn"], torch.cat([model(each).mean(1) for each in batches]))
    assert list(found) == ["ids", "rnn"]


def test_lengths_are_not_taken_for_targets():
    class Packing(Network):
        def forward(self, x, lengths=None):
            return super().forward(x)

    with pytest.raises(UsageError, match="`lengths`"):
        measure(Packing(), [(windows(), torch.randint(3, 10, (300,)))])
