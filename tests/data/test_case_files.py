import shutil
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

from tests.cases import noise, write_set, write_ts
from tsrep.data.cases.archive import find_set, read_cases
from tsrep.data.cases.cases import Cases, in_order, without_padding
from tsrep.data.location import Location
from tsrep.errors import UsageError

NAN = np.nan
HEADER = "@problemName x\n@equalLength true\n@seriesLength 2\n@classLabel true up Down\n@data\n"
STAMPED = "@timeStamps true\n@targetlabel true\n@data\n"


def read(tmp_path, name, text, encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return read_cases(tmp_path / name)


def assert_series(cases, *expected):
    for series, channels in zip(cases.series, expected, strict=True):
        np.testing.assert_array_equal(series.T, channels)


@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")]
)
def test_a_ts_file_has_unequal_lengths_missing_values_and_text_labels(tmp_path, encoding, end):
    text = f"# für\n% more\n\n{HEADER}1,2,3:4,?,6:up\n\n1e3, NaN:5:down \n"
    cases = read(tmp_path, "a.ts", text.replace("\n", end), encoding)
    assert_series(cases, [[1, 2, 3], [4, NAN, 6]], [[1000, NAN], [5, NAN]])
    assert (cases.labels, cases.kind) == (["up", "Down"], "classes")


def test_timestamps_with_colons_align_the_channels(tmp_path):
    text = (
        "(2007-01-01 00:01:00,2),(2007-01-01 00:00:00,1):(2007-01-01 00:01:00,?),"
        "(2007-01-01 00:02:00,7):-0.25\n(0,1),(1,2),(10,3):(0,4):3.0\n"
    )
    cases = read(tmp_path, "a.ts", STAMPED + text)
    assert_series(cases, [[1, 2, NAN], [NAN, NAN, 7]], [[1, 2, 3], [4, NAN, NAN]])
    assert (cases.labels, cases.kind) == (["-0.25", "3"], "values")
    assert cases.notes[0].startswith("1 case in a.ts with uneven timestamps")


def test_a_tsv_file_pads_with_nan_and_may_spell_a_class_as_a_float(tmp_path):
    text = '1.0e+00\t5\tNaN\t7\tNaN\n\t\t\n"-1"\t\t2\t\t\n1\t3\n007\t4\n'
    cases = read(tmp_path, "a.tsv", text)
    assert_series(cases, [[5, NAN, 7]], [[NAN, 2]], [[3]], [[4]])
    assert (cases.labels, cases.kind) == (["1", "-1", "1", "007"], "integers")
    assert in_order(["10", "9", "-1"]) == ["-1", "9", "10"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.ts", HEADER + "1:2:up\n\n3:up", "Line 8: expected 2 channels, but found 1"),
        ("a.ts", "@dimensions 2\n" + HEADER + "3:up", "Line 7: expected 2 channels"),
        ("a.ts", HEADER + "1,2:up\n1,2", "Line 7: it does not end with a colon and a label"),
        ("a.ts", HEADER + "1,2:left", "Line 6: the label 'left' is not among"),
        ("a.ts", HEADER + "1,two:up", "Line 6: 'two' is not a number"),
        ("a.ts", HEADER + "1,inf:up", "Line 6: a value is infinite"),
        ("a.ts", HEADER + "?,?:up", "Line 6: the series has no values"),
        ("a.ts", HEADER, "no series"),
        ("a.ts", "1,2:up", "Line 1: before @data"),
        ("a.ts", "@data\n1,2:3", "Line 1: @classLabel or @targetLabel"),
        ("a.ts", STAMPED + "(0,1),(0,2):1", "Line 4: a channel has the same timestamp twice"),
        ("a.ts", STAMPED + "(0,1),2:1", r"Line 4: with @timeStamps true"),
        ("a.ts", STAMPED + "(1/2/03,1):1", "Line 4: '1/2/03' is neither"),
        ("a.ts", STAMPED + "(0,1):?", "Line 4: the label is missing"),
        ("a.tsv", "1\t2\n1\t0,5", "Line 2: '0,5' is not a number"),
        ("a.tsv", "1\t2\n\nNA\t2\n0\t2", "Line 3: the label is 'NA'"),
        ("a.tsv", "1.5\t2\n2,5\t2\n0.5\t2", "Line 2: the label is '2,5'"),
        ("a.tsv", "1,2,3", "Line 1: there is no tab"),
        ("a.tsv", "label\tt0\n1\t2", "No columns look like the steps"),
        ("a.tsv", "0\t1\t2\t3\n0\t5\t3\t4", "first line numbers the columns"),
        ("a.tsv", "".join(f"{n}\t1\t5\n" for n in range(9)), "first column numbers the lines"),
        ("a.npz", "text", "plain arrays"),
        ("a.arff", "1,2", r"these files: .tsv, .ts, .npz"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, name, text, message):
    with pytest.raises(UsageError, match=f"Cannot read .*{name}.*{message}"):
        read(tmp_path, name, text)


def test_arrays_may_be_ragged_padded_or_a_table(tmp_path):
    padded = np.array([[1, NAN, 3], [4, 5, NAN]])
    np.savez(tmp_path / "a.npz", x=padded[..., None], y=[b"a", b"b"])
    for cases in (
        Cases.from_arrays([[1, NAN, 3], [4, 5]], ["a", "b"]),
        Cases.from_arrays(pd.DataFrame(padded), pd.Series(["a", "b"], index=[7, 3])),
        read_cases(tmp_path / "a.npz"),
    ):
        assert_series(cases, [[1, NAN, 3]], [[4, 5]])
        assert cases.labels == ["a", "b"]
    with pytest.raises(UsageError, match="x has 2 series"):
        Cases.from_arrays(padded, [1, 2, 3])
    with pytest.raises(UsageError, match=r"x\[1\]: expected 1 channels"):
        Cases.from_arrays([np.ones(3), np.ones((3, 2))])


def test_a_set_is_found_by_name_folder_or_training_file(tmp_path):
    folder = write_set(tmp_path / "Mine", noise(4), noise(6))
    for location in (
        Location(name="Mine", root=str(tmp_path)),
        Location(path=str(folder)),
        Location(path=str(folder / "Mine_TRAIN.ts")),
    ):
        found = find_set(location)
        assert (found.name, len(found.train()), len(found.test())) == ("Mine", 4, 6)
    assert find_set(Location(path=str(write_ts(tmp_path / "one.ts", noise())))).test() is None

    with pytest.raises(UsageError, match=r"(?s)Did you mean 'Mine'.*mine\.zip"):
        find_set(Location(name="mine", root=str(tmp_path)))
    write_ts(shutil.copytree(folder, tmp_path / "copy") / "Mine_TRAIN.ts", noise(5))
    with pytest.raises(UsageError, match="Different files"):
        find_set(Location(name="Mine", root=str(tmp_path)))


def test_every_real_file_loads_and_twins_agree(real_data):
    files = [*real_data.rglob("*.ts"), *real_data.rglob("*.tsv")]
    if not files:
        pytest.skip("needs the archives' files below $TSREP_DATA")
    read = {file.name: read_cases(file) for file in files}
    for name, cases in read.items():
        if twin := read.get(f"{name}v"):
            assert cases.labels == twin.labels
            for one, other in zip(cases.series, twin.series, strict=True):
                np.testing.assert_allclose(without_padding(one), other, atol=1e-4)


def test_an_npz_is_refused_by_its_header_before_it_is_unpacked(tmp_path):
    with ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("x.npy", "w") as stream:
        header = {"descr": "|i1", "fortran_order": False, "shape": (210_000, 1000, 1)}
        np.lib.format.write_array_header_1_0(stream, header)
    with pytest.raises(UsageError, match="limit of 200,000,000 values"):
        read_cases(tmp_path / "a.npz")
