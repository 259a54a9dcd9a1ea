from random import Random

import numpy as np
import pandas as pd
import pytest
import torch
import wandb
from lightning.pytorch.callbacks import EMAWeightAveraging, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger, WandbLogger
from torch.utils.data import (
    DataLoader,
    Dataset,
    IterableDataset,
    SubsetRandomSampler,
)

from tests.strangers import LAYERS, Regressor, dataset, fit
from tests.wandb_history import read_history
from tsrep import GeometryCallback, measure


def epochs_with(history, column):
    return history.dropna(subset=column)["epoch"].unique().tolist()


@pytest.mark.parametrize("own_generator", [False, True])
def test_measuring_changes_no_weight_buffer_or_counter(own_generator):
    def trained(*callbacks):
        module, generator = Regressor(), torch.Generator() if own_generator else None
        fit(module, *callbacks, loader=DataLoader(dataset(), 100, True, generator=generator))
        return module

    plain, measured = trained(), trained(GeometryCallback(LAYERS))
    torch.testing.assert_close(measured.state_dict(), plain.state_dict(), rtol=0, atol=0)
    assert measured.steps == plain.steps == 12


def test_any_logger_gets_the_untrained_model_and_every_epoch(tmp_path):
    callback, logger = GeometryCallback(LAYERS), CSVLogger(tmp_path)
    fit(Regressor(), callback, logger=logger)
    history = callback.history
    assert history["epoch"].tolist() == [0, 0, 1, 1, 2, 2]
    assert history["id"].tolist() == pytest.approx([3] * 6, rel=0.2)
    assert epochs_with(history, "mapc_flat") == [0, 2]

    logged = pd.read_csv(f"{logger.log_dir}/metrics.csv").dropna(subset="geometry/id/net.3")
    assert logged["geometry/epoch"].tolist() == [0, 1, 2]
    assert logged["geometry/id/net.3"].tolist() == pytest.approx(history["id"][::2].tolist())


def test_wandb_discards_neither_step_loss_nor_mse_nor_geometry(tmp_path):
    try:
        fit(Regressor(), GeometryCallback(LAYERS), logger=WandbLogger(save_dir=tmp_path))
    finally:
        wandb.finish()
    rows = pd.DataFrame(read_history(tmp_path, "step_loss,val_mse,geometry/id/*")["rows"])
    assert rows[["step_loss", "val_mse", "geometry/id/net.3"]].count().tolist() == [12, 2, 3]


def test_the_best_and_the_last_epoch_are_measured_however_thinned(tmp_path):
    def run(every):
        module, callback = (
            Regressor([3.0, 2.0, 1.0, 2.0, 3.0]),
            GeometryCallback(LAYERS, every=every),
        )
        best = ModelCheckpoint(tmp_path / str(every), monitor="val_mse")
        trainer = fit(module, callback, best, max_epochs=5)
        weights = {name: value.clone() for name, value in module.state_dict().items()}
        trainer.test(module, DataLoader(dataset(), 600), ckpt_path="best", verbose=False)
        return callback.history, weights

    (dense, _), (thinned, weights) = run(every=1), run(every=2)
    assert epochs_with(thinned, "id") == [0, 2, 3, 4, 5]
    assert epochs_with(thinned, "mapc_flat") == [0, 3]
    pd.testing.assert_frame_equal(thinned, dense[dense["epoch"] != 1].reset_index(drop=True))

    plain = Regressor()
    fit(plain, max_epochs=5)
    torch.testing.assert_close(weights, plain.state_dict(), rtol=0, atol=0)


def test_history_survives_in_a_checkpoint(tmp_path):
    first, second = GeometryCallback(LAYERS), GeometryCallback(LAYERS)
    fit(Regressor(), first, max_epochs=1).save_checkpoint(tmp_path / "a.ckpt", weights_only=False)
    fit(Regressor(), second, resume=tmp_path / "a.ckpt")
    assert epochs_with(second.history, "id") == [0, 1, 2]
    pd.testing.assert_frame_equal(second.history[:4], first.history)


def test_only_the_samplers_part_of_a_data_set_is_measured():
    callback = GeometryCallback(LAYERS)
    loader = DataLoader(dataset(), 100, sampler=SubsetRandomSampler(range(200)))
    fit(Regressor(), callback, loader=loader, max_epochs=1)
    assert set(callback.history["points"]) == {200}


def test_data_that_cannot_be_sampled_must_be_given():
    batches = list(DataLoader(dataset(), 100))

    class Stream(IterableDataset):
        def __iter__(self):
            return iter(dataset())

    with pytest.raises(ValueError, match=r"batches=\.\.\."):
        fit(Regressor(), GeometryCallback(LAYERS), loader=DataLoader(Stream(), 100))
    with pytest.raises(ValueError, match="every epoch"):
        GeometryCallback(LAYERS, batches=iter(batches))

    callback = GeometryCallback(LAYERS, batches=batches[:3])
    fit(Regressor(), callback, loader=DataLoader(batches, batch_size=None))
    assert set(callback.history["points"]) == {300}


@pytest.mark.parametrize("order", [1, -1])
def test_averaged_weights_are_the_ones_measured(order):
    module, batches = Regressor(), list(DataLoader(dataset(), 100))
    callback = GeometryCallback(LAYERS, batches=batches)
    fit(module, *[callback, EMAWeightAveraging(decay=0.9)][::order])
    # The module is left with the average.
    expected = measure(module, batches, LAYERS, forward=lambda model, batch: model.net(batch[0]))
    last = callback.history.query("epoch == 2").drop(columns="epoch").reset_index(drop=True)
    pd.testing.assert_frame_equal(last.assign(cka_start=float("nan")), expected)


class Crops(Dataset):
    def __init__(self, make_generator):
        self.rows, self.random = dataset(), make_generator(0)

    def __len__(self):
        return 300

    def __getitem__(self, _):
        return self.rows[int(600 * self.random.random())]


@pytest.mark.parametrize("make_generator", [np.random.default_rng, np.random.RandomState, Random])
def test_a_data_sets_own_generator_is_untouched_and_gives_the_same_windows(make_generator):
    def trained(*callbacks):
        fit(module := Regressor(), *callbacks, loader=DataLoader(Crops(make_generator), 100))
        return module.state_dict()

    callback = GeometryCallback(["input"])
    torch.testing.assert_close(trained(callback), trained(), rtol=0, atol=0)
    assert callback.history["radius"].value_counts().tolist() == [3]
