import numpy as np
import pandas as pd
import pytest

import tsrep
from tests.books import lobster_rows, write_lobster
from tsrep.data.cases.archive import read_cases
from tsrep.data.cases.settings import CaseConfig, ClassificationDataConfig
from tsrep.data.labelled import load_labelled
from tsrep.errors import UsageError

RANDOM = np.random.default_rng(0)
KINDS = np.arange(24) % 3
X = (RANDOM.normal(size=(24, 12, 2)) + 3 * KINDS[:, None, None]).round(3)
LABELS = np.array(["walk", "run", "sit"])[KINDS]
IDS = [f"s{number}" for number in range(24)]


def wide(names="t{}"):
    return pd.DataFrame(X[..., 0]).rename(columns=names.format)


def long():
    index = pd.MultiIndex.from_product([IDS, range(12)], names=["id", "time"])
    table = pd.DataFrame(X.reshape(-1, 2), index, ["x", "y"]).reset_index()
    return table.assign(label=LABELS.repeat(12))


def read(tmp_path, table, suffix="csv", saving=None, **options):
    file = tmp_path / f"a.{suffix}"
    saving = {"index": False} | (saving or {})
    save = {"parquet": table.to_parquet, "xlsx": table.to_excel}.get(suffix, table.to_csv)
    save(file, **saving)
    return read_cases(file, CaseConfig(**options))


def assert_holds(cases, x, labels=LABELS):
    np.testing.assert_array_equal(np.array(cases.series), x)
    assert cases.labels == (None if labels is None else list(map(str, labels)))


WIDE = {
    "plain": (wide().assign(label=LABELS), "csv", {}),
    "many steps": (pd.concat([wide(), wide("t1{:02}")], axis=1).assign(label=LABELS), "csv", {}),
    "reversed": (wide().assign(label=LABELS).iloc[:, ::-1], "csv", {}),
    "lags": (
        wide().rename(columns=lambda t: f"lag{12 - int(t[1:])}").assign(label=LABELS),
        "csv",
        {},
    ),
    "an index": (wide().assign(Class=LABELS), "csv", {"index": True}),
    "bare numbers": (wide("{}").assign(label=LABELS), "csv", {}),
    "wavelengths": (wide("85{:02}.5").assign(target=LABELS), "csv", {}),
    "dates": (wide("2024-01-1{}").iloc[:, :10].assign(label=LABELS), "csv", {}),
    "sorted as text": (wide().assign(label=LABELS).sort_index(axis=1), "csv", {}),
    "the only text": (wide().assign(activity=LABELS, id=IDS), "csv", {}),
    "european": (wide().assign(label=LABELS), "csv", {"sep": ";", "decimal": ","}),
    "tabs": (wide().assign(label=LABELS), "tsv", {"sep": "\t"}),
    "no header": (wide().assign(label=LABELS), "csv", {"header": False}),
    "packed": (wide().assign(label=LABELS), "csv.gz", {}),
    "parquet": (wide().assign(label=LABELS), "parquet", {}),
    "a workbook": (wide().assign(label=LABELS), "xlsx", {}),
}


@pytest.mark.parametrize("way", WIDE)
def test_a_row_per_series(tmp_path, way):
    assert_holds(
        read(tmp_path, *WIDE[way]),
        np.tile(X, (1, 2, 1))[:, : {"dates": 10, "many steps": 24}.get(way, 12), :1],
    )


@pytest.mark.parametrize(
    "names",
    [
        [f"{ms}ms" for ms in range(-60, 60, 10)],
        [f"var1(t-{lag})" for lag in range(12, 0, -1)],
        [f"t{step}" for step in range(-6, 6)],
        [f"t_{step / 10}" for step in range(5, 17)],
        [f"chicago-{step}" for step in range(12)],
        [f"2014/1/{day}" for day in range(1, 13)],
    ],
)
def test_steps_come_in_the_order_that_their_names_mean(tmp_path, names):
    table = wide().set_axis(names, axis=1).assign(label=LABELS).sort_index(axis=1)
    assert_holds(read(tmp_path, table), X[..., :1])


def test_whole_labels_without_a_header_and_channels_by_their_names(tmp_path):
    first = pd.concat([pd.Series(KINDS), wide()], axis=1)
    assert_holds(read(tmp_path, first, saving={"header": False}), X[..., :1], KINDS)
    both = wide("dim0_t{}").join(pd.DataFrame(X[..., 1]).add_prefix("dim1_t"))
    assert_holds(read(tmp_path, both.assign(label=LABELS)), X)


def test_a_long_table_in_any_order_with_ragged_series(tmp_path):
    table = long().query("id != 's0' or time < 7").assign(age=lambda t: t["id"].str.len())
    cases = read(tmp_path, table.sample(frac=1, random_state=0))
    for name, series, label in zip(cases.ids, cases.series, cases.labels, strict=True):
        number = IDS.index(name)
        np.testing.assert_array_equal(series, X[number, : 12 if number else 7])
        assert label == LABELS[number]
    assert len(cases) == 24


def test_quantities_with_decimal_commas(tmp_path):
    table = long().assign(label=X[:, 0, 0].repeat(12)).rename(columns={"label": "fat"})
    cases = read(tmp_path, table, saving={"sep": ";", "decimal": ","}, label_column="fat")
    assert (cases.kind, list(map(float, cases.labels))) == ("values", X[:, 0, 0].tolist())


@pytest.mark.parametrize(
    ("table", "saving", "message"),
    [
        (long().assign(label=RANDOM.integers(2, size=288)), {}, "changes within a series"),
        (long().rename(columns={"id": "subject"}), {}, r"data\.id_column"),
        (wide().assign(label=[None, *LABELS[1:]]), {}, "no label in row 2"),
        (wide().assign(id=KINDS), {}, "If each row is a series"),
        (
            long().rename(columns={"id": "record", "x": "V1", "y": "V2"}).assign(V3=1.5),
            {},
            "'time' repeats",
        ),
        (wide(), {"header": False}, r"data\.label_column to column1, to column12"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, table, saving, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path, table, saving=saving)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "npz"])
def test_a_code_is_missing_in_every_format(tmp_path, suffix):
    x = X[..., :1].copy()
    x[3, 5] = -9999
    table = pd.concat([pd.Series(KINDS), pd.DataFrame(x[..., 0])], axis=1)
    np.savez(tmp_path / "a.npz", x=x, y=KINDS)
    saving = {"header": False, "sep": "\t"}
    cases = (
        read_cases(tmp_path / "a.npz") if suffix == "npz" else read(tmp_path, table, suffix, saving)
    )
    assert_holds(cases, np.where(x == -9999, np.nan, x), KINDS)


def test_a_csv_file_is_an_order_book_only_if_it_looks_like_one(tmp_path):
    book = write_lobster(tmp_path / "book", lobster_rows(400))
    book = book.rename(tmp_path / "day.csv")
    assert load_labelled(ClassificationDataConfig(path=str(book)), 0).metadata.book
    table = pd.concat([pd.Series(KINDS + 20), wide().abs().iloc[:, :3] + 0.5], axis=1)
    table.to_csv(tmp_path / "a.csv", header=False, index=False)
    data = load_labelled(ClassificationDataConfig(path=str(tmp_path / "a.csv")), 0)
    assert data.metadata.classes == ["20", "21", "22"]


def test_a_run_on_long_tables_matches_channels_by_name_and_predicts_by_id(tmp_path):
    long().to_csv(tmp_path / "train.csv", index=False)
    long()[["label", "y", "x", "time", "id"]].to_csv(tmp_path / "test.csv", index=False)
    settings = {"geometry.enabled": False, "wandb.mode": "disabled", "report": False}
    settings |= {"trainer.max_epochs": 2}
    run = tsrep.run("classify/mlp", settings, data=tmp_path, out=tmp_path / "run", quiet=True)
    assert run.summary["test/accuracy"] == 1
    unlabelled = run.predict(long().drop(columns="label"))
    assert (unlabelled["series"].tolist(), unlabelled["prediction"].tolist()) == (IDS, list(LABELS))
    pd.testing.assert_frame_equal(run.predict().drop(columns="label"), unlabelled)
