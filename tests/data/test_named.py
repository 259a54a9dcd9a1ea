from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import numpy as np
import pytest

from tests.series import write_benchmark
from tsrep.data.catalogue import BENCHMARKS
from tsrep.data.files import locate
from tsrep.data.named import load_named
from tsrep.errors import UsageError
from tsrep.utils.digests import sha256_of


@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("ETTh1", (8640, 2880, 2880)),
        ("ETTm2", (34560, 11520, 11520)),
        ("weather", (36887, 5270, 10539)),
        ("electricity", (18412, 2632, 5260)),
        ("traffic", (12280, 1756, 3508)),
    ],
)
def test_splits_are_the_published_ones(name, split):
    assert BENCHMARKS[name].split == split


@pytest.mark.parametrize(
    ("name", "minutes"),
    [
        *[("ETTh1", 60), ("ETTh2", 60), ("ETTm1", 15), ("ETTm2", 15)],
        *[("weather", 10), ("exchange_rate", 24 * 60), ("illness", 7 * 24 * 60)],
    ],
)
def test_the_published_files_load(real_data, name, minutes):
    series = load_named(name, str(real_data))
    assert series.step.length.total_seconds() == 60 * minutes
    assert series.columns[-1] == "OT"
    assert BENCHMARKS[name].sha256 in (None, series.sha256)


def test_a_file_is_found_at_any_depth_below_the_environments_root(tmp_path, monkeypatch):
    table = write_benchmark(tmp_path / "a" / "b" / "national_illness.csv", 966, 7)
    monkeypatch.setenv("TSREP_DATA", str(tmp_path))
    np.testing.assert_array_equal(load_named("illness").values, table)


def test_two_different_files_of_one_name_are_refused(tmp_path):
    for folder in "ab":
        table = write_benchmark(tmp_path / folder / "national_illness.csv", 966, 7)
    assert load_named("illness", str(tmp_path)).name == "illness"
    (table + 1).to_csv(tmp_path / "b" / "national_illness.csv")
    with pytest.raises(UsageError, match="Different files"):
        load_named("illness", str(tmp_path))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda table: table[:900], "900 rows"),
        (lambda table: table[::-1], "time order"),
        (lambda table: table.shift(1), "row 1 has an empty"),
        (lambda table: table.set_axis(table.index.strftime("%d/%m/%Y")), "ISO8601"),
    ],
)
def test_a_changed_file_is_refused_with_the_cause(tmp_path, damage, cause):
    file = tmp_path / "national_illness.csv"
    damage(write_benchmark(file, 966, 7)).to_csv(file)
    with pytest.raises(UsageError, match=f"not illness as published: .*{cause}"):
        load_named("illness", str(tmp_path))


@pytest.fixture
def served(tmp_path):
    """ETTh1's entry, pointed at a file on a loopback server."""
    file = tmp_path / "server" / "ETTh1.csv"
    write_benchmark(file, 10, 7)
    handler = partial(SimpleHTTPRequestHandler, directory=file.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}).start()
        url = f"http://127.0.0.1:{server.server_port}/ETTh1.csv"
        yield replace(BENCHMARKS["ETTh1"], url=url, sha256=sha256_of(file))
        server.shutdown()


def test_a_missing_file_is_downloaded_once(served, tmp_path):
    file = locate(served, tmp_path / "cache")
    assert sha256_of(file) == served.sha256
    assert locate(replace(served, url=served.url + "-gone"), tmp_path / "cache") == file


def test_a_failed_download_leaves_nothing_and_says_where_to_get_the_file(served, tmp_path):
    for broken, cause in (
        (replace(served, sha256="0" * 64), "checksum"),
        (replace(served, url=served.url + "-gone"), "404"),
    ):
        with pytest.raises(UsageError, match=f"{cause}.*\nGet it from {served.url}"):
            locate(broken, tmp_path / "cache")
    assert not list(tmp_path.glob("cache/*"))
