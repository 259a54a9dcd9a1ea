"""The study's tables, on numbers whose answers are known."""

import numpy as np
import pandas as pd
import pytest

from experiments.findings import tables

LAYERS = ["encoder.0", "encoder.1", "decoder.0", "projection"]


def rows(run, **columns):
    shared = {"variant": "net", "data": "set", "run": run, "layer": LAYERS, "depth": [1, 2, 3, 4]}
    return pd.DataFrame(shared | columns)


def test_a_profile_agrees_only_if_the_encoder_does_not_rise_and_the_output_does():
    profiles = {"a": [4, 2, 4, 8], "b": [1, 2, 2, 4], "c": [2, 2, 8, 2], "d": [2, 2, 2, np.nan]}
    tested = pd.concat(rows(run, id=values) for run, values in profiles.items())
    [row] = tables.profiles(tested).to_dict("records")
    assert row == pytest.approx(
        {"encoder": 1, "decoder": 2, "output": 2, "to_decoder": 2, "to_output": 1, "runs": 3}
    )


def test_settling_is_the_distance_from_a_runs_own_last_epoch():
    geometry = pd.concat(
        [
            rows(run, epoch=epoch, id=scale * value, id_distinct=1.0, mapc=1 / value)
            for run, scale in (("a", 1), ("b", 7))
            for epoch, value in enumerate([1, 2.2, 2] if run == "a" else [1, 2.2, 9, 2])
        ],
        ignore_index=True,
    )
    expected = [[100, 10], [0, 0], [100, 10]]
    np.testing.assert_allclose(tables.settling(geometry), expected, atol=1e-9)


def test_curvature_counts_only_beyond_its_error():
    table = tables.thickness(rows("a", mapc=[2, 1.2, 0.5, 0.9], mapc_flat=1.0, mapc_se=0.1))
    assert table["ratio"].tolist() == pytest.approx([2, 1.2, 0.5, 0.9])
    assert (table["above"] - table["below"]).tolist() == [1, 0, -1, 0]


def test_neighbourhoods_are_compared_within_each_layer():
    tested = pd.concat(
        rows(str(x), **{"knn4/mapc": x, "svd4/mapc": [3 * x, x**2, 1 / x, x]}) for x in (1, 2, 4)
    )
    table = tables.neighbourhoods(tested)
    expected = [[3, 2, 0.25, 1], [3, 1, 1 / 16, 1], [3, 4, 1, 1]]
    np.testing.assert_allclose(table[["ratio", "lowest", "highest"]].T, expected)


def test_a_correlation_over_horizons_need_not_hold_within_them():
    others = ["knn4/mapc", "svd4/mapc", "knn4/mapc_flat", "radius"]
    before = ["untrained/mapc", "untrained/mapc_flat", "untrained/radius"]
    tested = pd.concat(
        [
            rows(f"{horizon} {seed}", horizon=horizon, score=horizon - seed, mapc=horizon + seed)
            .assign(**dict.fromkeys(others, 100 - horizon + seed))
            .assign(**dict.fromkeys(before, 2 * horizon - seed))
            for horizon in (10, 20, 40, 80)
            for seed in range(3)
        ],
        ignore_index=True,
    )
    tested = tested.assign(**dict.fromkeys(["dim", "knn4/dim", "svd4/dim"], 4))
    table = tables.correlations_with_error(tested).droplevel(tables.GROUP)
    kinds = ["r_over_horizons", "r_within_horizons", "untrained_r_within_horizons"]
    np.testing.assert_allclose(table.loc[["mapc", "svd4/mapc"], kinds], [[1, -1, 1], [-1, -1, 1]])
    assert table.filter(like="r_").notna().sum(axis=1).tolist() == [12] * 6
    assert table.loc["knn4/mapc_flat", "untrained"] == "mapc_flat"
