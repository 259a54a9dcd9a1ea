import numpy as np
import pytest
import torch

from tests.books import lobster_rows, write_fi2010, write_lobster
from tsrep.data.cases.settings import ClassificationDataConfig
from tsrep.data.labelled import inputs_to_predict, load_labelled
from tsrep.data.orderbook.lobster import read_lobster
from tsrep.errors import UsageError

STEM = "Dst_NoAuction_ZScore_CF_"


def load(path, **settings):
    return load_labelled(ClassificationDataConfig(path=str(path), **settings), seed=0)


def unscaled(data, windows):
    frame = data.facts["frame"]
    return windows.take(slice(None)).values.double().numpy() * frame["std"] + frame["mean"]


def test_windows_and_labels_equal_a_loop_that_never_crosses_a_split_or_a_file(tmp_path):
    days = [lobster_rows(90), lobster_rows(110, seed=1)]
    names = [write_lobster(tmp_path, rows, day).name for day, rows in enumerate(days, start=21)]
    data = load(tmp_path, lookback=4, horizon=3, threshold=1e-5, split=[0.6, 0.15, 0.25])
    stretches = [[(0, 0, 90), (1, 0, 30)], [(1, 30, 60)], [(1, 60, 110)]]
    for windows, part in zip((data.train, data.val, data.test), stretches, strict=True):
        places, values, labels = [], [], []
        for day, start, stop in part:
            mids = days[day][:, [0, 2]].mean(1)
            for end in range(start + 3, stop - 3):
                window = days[day][end - 3 : end + 1].astype(float)
                window[:, ::2], window[:, 1::2] = (
                    window[:, ::2] - mids[end],
                    np.log1p(window[:, 1::2]),
                )
                move = mids[end + 1 : end + 4].mean() / mids[end] - 1
                places.append((names[day], end + 1))
                values.append(window)
                labels.append(0 if move > 1e-5 else 2 if move < -1e-5 else 1)
        assert list(zip(*windows.places.values(), strict=True)) == places
        assert windows.target.tolist() == labels
        np.testing.assert_allclose(unscaled(data, windows), values, atol=1e-3)
    training = data.train.take(slice(None)).values.flatten(0, 1)
    torch.testing.assert_close(
        torch.std_mean(training, 0, correction=0), (torch.ones(8), torch.zeros(8))
    )


def test_the_scale_and_the_threshold_come_from_the_training_rows(tmp_path):
    rows = lobster_rows(2000)
    clean = load(write_lobster(tmp_path / "a", rows))
    rows[1400:] = 3 * lobster_rows(600, seed=1)
    assert load(write_lobster(tmp_path / "b", rows)).facts == clean.facts
    assert np.divide(clean.facts["counts"], clean.train.size)[1] == pytest.approx(1 / 3, abs=0.03)


def test_empty_levels_are_no_prices(tmp_path):
    rows = lobster_rows(200)
    rows[5, 4:6], rows[20, 2:4] = (9_999_999_999, 0), (-9_999_999_999, 0)
    file = write_lobster(tmp_path, rows)
    assert read_lobster(file).rows[5, 4:6].tolist() == [rows[5, 0], 0]
    data = load(file, lookback=3, horizon=2)
    assert set(range(3, 139)) - set(data.train.places["row"]) == {19, 20, 21, 22, 23}
    assert np.abs(unscaled(data, data.train)).max() < 1000


def test_every_window_of_a_new_file_is_predicted_and_labelled_where_it_can_be(tmp_path):
    data = load(write_lobster(tmp_path / "a", lobster_rows(400)))
    new = ClassificationDataConfig(path=str(write_lobster(tmp_path / "b", lobster_rows(30))))
    given = inputs_to_predict(new, data.metadata, is_new=True)
    assert given.places["row"].tolist() == list(range(10, 31))
    assert (given.places["label"] == "").tolist() == [False] * 11 + [True] * 10
    assert given.examples.take(range(11)).values.equal(data.train.take(range(11)).values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2,1,1,1\n\n2,1,1\n", "Line 3: it must hold 4 numbers"),
        ("2,1,1,1\n2,1,1,1,5\n", "Line 2: it must hold 4 numbers"),
        ("ask,size,bid,size\n2,1,1,1\n", "Line 1: 'ask' is not a number"),
        ("34200.01,1,16113575,18,5853300,1\n", "Line 1 has 6 cells"),
        ("3,1,1,1,2,1,0.5,1\n", "Labelled series are read from"),
        ("1,1,2,1\n", "not those of an order book"),
        ("2,1,1,1\n" * 12, "too few"),
    ],
)
def test_a_file_that_is_no_order_book_is_refused(tmp_path, text, message):
    (tmp_path / "orderbook.csv").write_text(text)
    with pytest.raises(UsageError, match=message):
        load(tmp_path / "orderbook.csv")


@pytest.mark.parametrize(("line", "horizon"), list(enumerate([10, 20, 30, 50, 100], start=144)))
def test_fi2010_is_split_by_day_with_each_horizons_labels(tmp_path, line, horizon):
    folder = tmp_path / "NoAuction/1.NoAuction_Zscore"
    write_fi2010(folder / f"NoAuction_Zscore_Training/Train_{STEM}7.txt", 5)
    write_fi2010(tmp_path / "other/Train_Dst_NoAuction_DecPre_CF_7.txt", 5)
    lines = write_fi2010(folder / f"NoAuction_Zscore_Training/Train_{STEM}6.txt", 100)
    for day, count in ((6, 55), (7, 60), (8, 65), (9, 70)):
        write_fi2010(folder / f"NoAuction_Zscore_Testing/Test_{STEM}{day}.txt", count, seed=day)
    data = load_labelled(
        ClassificationDataConfig("FI-2010", root=str(tmp_path), horizon=horizon), 0
    )
    assert (data.train.size, data.val.size, data.test.size) == (55, 10, 15 + 20 + 25)
    ends = [end for end in range(100) if end % 20 >= 9]
    assert data.train.target.tolist() == (lines[line, ends] - 1).tolist()
    expected = [lines[:40, end - 9 : end + 1].T for end in ends]
    np.testing.assert_allclose(unscaled(data, data.train), expected, atol=1e-4)
    assert data.facts["classes"] == ["up", "stationary", "down"]


def test_fi2010_without_a_file_for_day_7_validates_on_its_end(tmp_path):
    write_fi2010(file := tmp_path / f"Train_{STEM}7.txt", 200)
    data = load(tmp_path, horizon=30, validation=0.25)
    assert (data.train.places["row"][-1], data.val.places["row"][0]) == (147, 160)
    assert not data.tests
    with pytest.raises(UsageError, match="10, 20, 30, 50, 100"):
        load(file, horizon=40)
    file.write_text(file.read_text()[:-5000])
    with pytest.raises(UsageError, match="has 149 lines"):
        load(file)
