"""The real weights, and neuralforecast. `make test-external` runs these."""

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F

import tsrep
from tests.pretrained.models import noisy_series, shuffled_windows

pytestmark = [pytest.mark.external, pytest.mark.filterwarnings("ignore")]

TINY = "amazon/chronos-bolt-tiny"
QUIET = {"wandb.mode": "disabled", "report": False, "geometry.enabled": False}


def own_pipeline(name):
    from chronos import BaseChronosPipeline

    return BaseChronosPipeline.from_pretrained(name, use_kernels=False)


@pytest.mark.parametrize("name", [TINY, "amazon/chronos-2"])
def test_zero_shot_forecasts_are_the_packages(name, tmp_path, monkeypatch):
    frame = pd.DataFrame(noisy_series(1200, 2), columns=["a", "b"])
    settings = {"model.pretrained": name, "trainer.max_epochs": 0, "data.scoring_stride": 500}
    run = tsrep.run("forecast/chronos", QUIET | settings, data=frame, out=tmp_path / "run")
    assert len(run.summary["model/revision"]) == 40
    pipeline, past = own_pipeline(name), torch.tensor(frame.to_numpy()[-512:].T).float()
    expected = pipeline.predict(past, 96) if name == TINY else pipeline.predict([past], 96)[0]
    monkeypatch.setattr("huggingface_hub.hf_hub_download", None)
    found = tsrep.load(run.path).predict().filter(like=" q").to_numpy()
    np.testing.assert_allclose(found, expected.flatten(0, 1).T, atol=1e-4)


def test_the_real_model_reads_the_same_padded():
    pipeline, x = own_pipeline(TINY), shuffled_windows(100, 400)[..., 0]
    plain, padded = (
        tsrep.measure(pipeline, each.split(100), ["*.block.3"], points=2000)
        for each in (x, F.pad(x, (60, 0), value=torch.nan))
    )
    assert plain["width"].tolist() == [256, 256]
    np.testing.assert_allclose(padded["id_distinct"], plain["id_distinct"], 1e-3, equal_nan=False)


@pytest.mark.parametrize(("name", "least"), [("GunPoint", 0.96), ("SwedishLeaf", 0.88)])
def test_the_frozen_encoder_classifies(name, least, real_data, tmp_path):
    run = tsrep.run("classify/chronos", QUIET | {"data.name": name}, out=tmp_path / "run")
    assert run.summary["test/accuracy"] >= least - 1e-6


MODELS = {
    "PatchTST": ({"hidden_size": 16, "n_heads": 2}, "model.backbone.encoder.layers.2", 16),
    "NHITS": ({"mlp_units": [[32, 32]] * 3}, "blocks.2", 48),
    "LSTM": ({"encoder_hidden_size": 16}, "hist_encoder", 16),
}


def build(name, sizes, **options):
    from neuralforecast import models

    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    return getattr(models, name)(
        h=12, input_size=48, accelerator="cpu", **sizes, **quiet, **options
    )


@pytest.mark.parametrize("name", MODELS)
def test_neuralforecasts_models_need_only_their_batches(name):
    (sizes, block, width), x = MODELS[name], shuffled_windows(48, 400)
    observed = torch.ones_like(x)
    batch = dict.fromkeys(["futr_exog", "hist_exog", "stat_exog"])
    batch |= {"insample_y": x, "insample_mask": observed}
    model = build(name, sizes)
    table = tsrep.measure(model, [batch], points=2000).set_index("layer")
    assert table["width"][block] == width
    assert table["id_distinct"].notna().all()

    whole = len(tsrep.activations(model, [batch], [block], pool=None)[block])
    observed[:, :24] = 0
    unpadded = len(tsrep.activations(model, [batch], [block], pool=None)[block])
    assert unpadded == (whole if name == "NHITS" else whole // 2)


@pytest.mark.parametrize("name", [*MODELS, "TSMixer"])
def test_the_callback_in_neuralforecast(name):
    from neuralforecast import NeuralForecast

    sizes = MODELS[name][0] if name in MODELS else {"n_series": 3}
    wide = pd.DataFrame(noisy_series(1500, 3)).assign(ds=range(1500))
    panel = wide.melt("ds", var_name="unique_id", value_name="y")

    def forecast(*callbacks):
        model = build(name, sizes, max_steps=40, windows_batch_size=64, callbacks=list(callbacks))
        fitted = NeuralForecast([model], freq=1)
        fitted.fit(panel, val_size=12)
        return fitted.predict()

    callback = tsrep.GeometryCallback(points=2000)
    pd.testing.assert_frame_equal(forecast(callback), forecast(), rtol=0, atol=0)
    assert callback.steps == {0: 0, 40: 40}
    first = callback.history.iloc[0]
    assert first["windows"] >= 256
    assert first["points"] > 1900
    assert callback.history["id_distinct"].notna().all()
