"""Tables as people save them: their spelling, numbers, missing values and panels."""

import re

import numpy as np
import pandas as pd
import pytest

from tests.tables import assert_holds, clean, dated, said, unix_times, with_line
from tsrep.data.table.options import SeriesOptions
from tsrep.data.table.reader import Wanted, as_trained, read_table
from tsrep.errors import UsageError


def european(table):
    texts = table.map(lambda x: f"{x:,}".translate(str.maketrans(",.", ".,")))
    return texts.to_csv(sep=";", date_format="%d.%m.%Y %H:%M")


def _hour_ending(times):
    earlier = times - pd.Timedelta(hours=1)
    return earlier.strftime("%Y-%m-%d ") + (earlier.hour + 1).astype(str) + ":00"


SAVED_AS = {
    "clean": lambda t: t.to_csv(),
    "tabs and CRLF": lambda t: t.to_csv(sep="\t", lineterminator="\r\n"),
    "CR": lambda t: t.to_csv(lineterminator="\r"),
    "quoted": lambda t: t.to_csv(quoting=1),
    "spaces": lambda t: t.to_csv().replace(",", " , "),
    "decimal commas": lambda t: t.to_csv(sep=";", decimal=","),
    "thousands points": european,
    "thousands commas": lambda t: t.map("{:,}".format).to_csv(),
    "accounting": lambda t: re.sub(r",-([\d.]+)", r",(\1)", t.to_csv()),
    "units": lambda t: t.assign(load=t["load"].map("{} kW".format)).to_csv(),
    "a title": lambda t: "Load, 2024\nExported,2024-05-01\n\n" + t.to_csv(),
    "a padded title": lambda t: "Report;;;\n;;;\n" + european(t),
    "a row of units": lambda t: with_line(t, 1, "UTC,kW,°C,1/h"),
    "empty rows": lambda t: with_line(t, 9, "\n,,,\n  ") + "\n\n,,,",
    "a total": lambda t: with_line(t, 81, "Total,1,2,3"),
    "a second header": lambda t: with_line(t, 40, "timestamp,load,T °C,visits"),
    "an index": lambda t: t.reset_index().to_csv(),
    "a named index": lambda t: t.reset_index().to_csv(index_label="ID"),
    "a nameless time": lambda t: t.rename_axis(None).to_csv(),
    "time last": lambda t: t.assign(when=t.index).to_csv(index=False),
    "text": lambda t: t.assign(site="A1", remark='a "b", c').to_csv(),
    "newest first": lambda t: t[::-1].to_csv(),
    "shuffled": lambda t: t.sample(frac=1, random_state=0).to_csv(),
    "repeated rows": lambda t: pd.concat([t, t[:30]]).to_csv(),
    "no midnights": lambda t: t.to_csv().replace(" 00:00:00", ""),
    "American": lambda t: t.to_csv(date_format="%m/%d/%y %I:%M %p"),
    "British": lambda t: t.to_csv(date_format="%d/%m/%Y %H:%M"),
    "month names": lambda t: t.to_csv(date_format="%a, %d %b %Y %H:%M"),
    "date and clock": lambda t: dated(t, t.index.date).assign(at=t.index.time).to_csv(),
    "parts": lambda t: t.assign(
        **{part: getattr(t.index, part) for part in ("year", "month", "day", "hour")}
    ).to_csv(index=False),
    "date and hour": lambda t: dated(t, t.index.date).assign(Hour=t.index.hour).to_csv(),
    "24:00": lambda t: dated(t, _hour_ending(t.index)).to_csv(),
    "two Unix times": lambda t: (
        dated(t, unix_times(t), "open_time").assign(end_time=unix_times(t)).to_csv()
    ),
    "a counter": lambda t: t.reset_index().to_csv(index_label="instant"),
    "R's row numbers": lambda t: t.reset_index().set_axis(range(1, 81)).to_csv(index_label=False),
    "tickers": lambda t: with_line(t, 1, "Ticker,A,A,A\nDate,,,"),
    "wider metadata": lambda t: "lat,lon,z,offset,zone,short\n52,13,38,0,GMT,GMT\n\n" + t.to_csv(),
    "a logger's lines": lambda t: "TOA5,st,CR1000,123\n" + with_line(t, 1, "TS,kW,C,n\n,,Avg,"),
    "a first row of NA": lambda t: with_line(t.rename_axis("when"), 1, "2024-02-29,NA,NA,NA"),
    "digits": lambda t: t.to_csv(date_format="%Y%m%d%H%M"),
    "Unix ms": lambda t: dated(t, t.index.as_unit("ms").astype(int), "time").to_csv(),
    "serials": lambda t: dated(t, 45352 + np.arange(80) / 4).to_csv(),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, way):
    assert_holds(read(SAVED_AS[way](clean())), clean())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16", "utf-16-le"])
def test_encodings(read, encoding):
    assert_holds(read(european(clean()), encoding), clean())


@pytest.mark.parametrize("index", [True, False])
def test_parquet(tmp_path, index):
    table = clean().assign(site="A")
    (table if index else table.reset_index().convert_dtypes(dtype_backend="pyarrow")).to_parquet(
        tmp_path / "a.parquet"
    )
    assert_holds(read_table(tmp_path / "a.parquet", SeriesOptions()), clean())


@pytest.mark.parametrize(
    ("header", "columns"),
    [(True, ["load", "T °C"]), (False, ["column1", "column2"]), (["0", "1"], ["0", "1"])],
)
def test_a_file_without_times(read, header, columns):
    table = clean()[["load", "T °C"]]
    series = read(table.to_csv(index=False, header=header))
    assert (series.columns, series.times, series.step) == (columns, None, None)
    np.testing.assert_array_equal(series.values, table)


def test_a_word_in_the_first_row_of_a_file_without_times_makes_it_no_header(read):
    series = read(with_line(clean().set_index("load"), 1, "ERR,20.5,1000"))
    assert (series.columns, len(series.values)) == (list(clean()), 81)


@pytest.mark.parametrize("marker", ["", "n/a", "NaN", "inf", "#DIV/0!", "ERR", "-9999"])
def test_a_missing_value_is_reported_by_its_row_in_the_file(read, marker):
    table = clean().astype({"T °C": object})
    table.iloc[[0, 7], 1] = marker
    series = read("Title\n\n" + table.to_csv())
    assert np.argwhere(np.isnan(series.values)).tolist() == [[0, 1], [7, 1]]
    assert re.search(r"2 missing values .* in 'T °C': rows 4, 11\.", said(series))


def test_a_value_like_a_sentinel_stays_where_others_come_near(read):
    table = clean()
    table.iloc[3, 0] = -999
    assert_holds(read(table), table)


MONTHS, THOUSANDS = clean("MS"), clean()[["visits"]] + 100


AMBIGUOUS = [
    (MONTHS.to_csv(date_format="%d/%m/%Y"), {"day_first": True}, MONTHS),
    (MONTHS.to_csv(date_format="%m/%d/%Y"), {"day_first": False}, MONTHS),
    (MONTHS.to_csv(date_format="%b-%y"), {"time_format": "%b-%y"}, MONTHS),
    (clean("D").to_csv(date_format="%y/%m/%d"), {"time_format": "%y/%m/%d"}, clean("D")),
    (european(THOUSANDS), {"decimal": "comma"}, THOUSANDS),
    (european(THOUSANDS).replace(";", "\t"), {"decimal": "comma"}, THOUSANDS),
    (THOUSANDS.map("{:,}".format).to_csv(), {"decimal": "point"}, THOUSANDS),
    (clean().to_csv(date_format="%y-%m-%d %H"), {"time_format": "%y-%m-%d %H"}, clean()),
    (european(THOUSANDS), {"decimal": "point"}, THOUSANDS / 1000),
]


@pytest.mark.parametrize(("text", "key", "table"), AMBIGUOUS, ids=range(len(AMBIGUOUS)))
def test_an_ambiguous_file_names_the_key_that_settles_it(read, text, key, table):
    with pytest.raises(UsageError, match=f"data.{next(iter(key))}"):
        read(text)
    assert_holds(read(text, **key), table)


REFUSED = {
    "is empty": "\n",
    "No column holds numbers": "a,b\nx,y\n",
    "Several columns are named 'load'": clean().to_csv().replace("visits", "load"),
    "Column 5 has no name in row 1, but has values in row 4": with_line(
        clean(), 3, "2024-05-01,1,234.5,20,3"
    ),
    "Expected 4 fields in line 151": with_line(clean(rows=200), 150, "2024-05-01,1,234.5,20,3"),
    "not in row 4, such as '<0.1'": with_line(clean(), 3, "2024-05-01,<0.1,20,3"),
    "share a time but not their values": pd.concat([clean(), clean() + 1]).to_csv(),
    "time zones, but not in rows": with_line(clean(), 3, "2024-05-01 00:00+02:00,1,2,3"),
    "day first in row 2 and the month first in row 3": "date,y\n13/01/2024,1\n01/14/2024,2",
    "cells that are not dates": clean().to_csv(date_format="%Y-%m-%d %H:%M CET"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_the_cause(read, cause):
    with pytest.raises(UsageError, match=cause):
        read(REFUSED[cause])


@pytest.mark.parametrize("limit", ["table.cells.MAX_CELLS", "text.MAX_FILE_BYTES"])
def test_a_file_past_a_limit_is_refused_before_it_is_parsed(read, monkeypatch, limit):
    monkeypatch.setattr(f"tsrep.data.{limit}", 300)
    monkeypatch.delattr(pd, "read_csv")
    with pytest.raises(UsageError, match="the limit is 300"):
        read(clean())


def test_every_real_file_reads_as_pandas_reads_it(real_data):
    files = [*real_data.glob("forecasting/**/*.csv"), *real_data.glob("prophet/*.csv")]
    assert files
    for file in files:
        series = read_table(file, SeriesOptions())
        table = pd.read_csv(file, index_col=0, parse_dates=True, na_values=[-9999])
        table = table[~table.index.duplicated()].dropna(how="all")
        ours = pd.DataFrame(series.values, series.times).dropna(how="all")
        assert ours.index.tolist() == table.index.tolist(), file
        np.testing.assert_allclose(ours, table, rtol=1e-12, err_msg=file.name)


@pytest.mark.parametrize("code", [9999, -999.25, 999999, 32767, -3.4028235e38, 9.96921e36])
@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_usual_code_is_never_data(tmp_path, code, kind):
    table = clean().astype("float32")
    table.iloc[[3, 50], 1] = code
    getattr(table, f"to_{kind}")(tmp_path / f"a.{kind}")
    series = read_table(tmp_path / f"a.{kind}", SeriesOptions())
    assert np.argwhere(np.isnan(series.values)).tolist() == [[3, 1], [50, 1]]


def test_a_doubtful_code_is_asked_about_and_a_spike_stays(read):
    table = clean()
    table.iloc[[3, 50], 1] = -200
    with pytest.raises(UsageError, match=r"-200 in row 5 of 'T °C'.*\n.*data\.missing=\[-200\]"):
        read(table)
    assert_holds(read(table, missing=[-200]), table.mask(table == -200))
    assert_holds(read(table, missing=[]), table)
    table.iloc[[3, 50], 1] = [731.5, 802.25]
    table["flag"] = np.where(np.arange(80) % 13, 0, 100)
    table.iloc[::7, 2] = 0  # the shop is closed
    assert_holds(read(table), table)


def test_an_encoding_is_named_or_given_and_never_replaces_a_character(read):
    table = clean().rename(columns={"load": "Łódź"})
    assert re.search(r"taken to be \S+1252.*data\.encoding", said(read(table, "cp1250")))
    assert read(table, "cp1250", given="cp1250").columns[0] == "Łódź"
    assert "encoding" not in said(read(table))
    with pytest.raises(UsageError, match=r"not utf-8.*data\.encoding"):
        read(table, "cp1250", given="utf-8")


def test_a_stray_quote_is_refused_and_a_note_of_two_lines_is_not(read):
    text = clean().assign(note="ok").to_csv()
    lines = text.splitlines()
    lines[5], lines[30] = lines[5].replace("ok", '"odd'), lines[30].replace("ok", '5" pipe')
    with pytest.raises(UsageError, match="quote in row 6"):
        read("\n".join(lines))
    assert_holds(read(text.replace("ok", '"one,\ntwo"', 1)), clean())
    with pytest.raises(UsageError, match="Line 2 has a NUL"):
        read(text.replace("ok", "ok\0", 1))


@pytest.mark.parametrize("suffix", ["csv.gz", "csv.bz2", "csv.xz", "zip", "xlsx"])
def test_packed_files_and_their_limit_once_unpacked(tmp_path, monkeypatch, suffix):
    file, table = tmp_path / f"a.{suffix}", clean().assign(note="x" * 2000)
    table.to_excel(file, startrow=2) if suffix == "xlsx" else table.to_csv(file)
    assert_holds(read_table(file, SeriesOptions()), clean())
    monkeypatch.setattr("tsrep.data.text.MAX_FILE_BYTES", file.stat().st_size)
    with pytest.raises(UsageError, match="unpacks to more than"):
        read_table(file, SeriesOptions())
    monkeypatch.undo()
    file.write_bytes(file.read_bytes()[:200])
    with pytest.raises(UsageError, match="Cannot read"):
        read_table(file, SeriesOptions())


def test_a_workbook_of_several_sheets_needs_one_named(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        clean("D").to_excel(book, sheet_name="days")
        clean("h").to_excel(book, sheet_name="hours")
    with pytest.raises(UsageError, match=r"data\.sheet: 'days', 'hours'"):
        read_table(tmp_path / "a.xlsx", SeriesOptions())
    assert_holds(read_table(tmp_path / "a.xlsx", SeriesOptions(sheet="hours")), clean("h"))


def panel(id_column="unique_id"):
    parts = {
        "North yard": clean("D")[:50],
        "007": clean("D")[20:] * 2,
        "Total": clean("D")[70:] * 3,
    }
    return parts, pd.concat(parts, names=[id_column]).reset_index()


@pytest.mark.parametrize("name", ["unique_id", "item_id", "ID"])
@pytest.mark.parametrize("ds", ["dates", "whole numbers", "serials"])
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_panel_is_read_series_by_series(read, name, ds, shuffled):
    parts, table = panel(name)
    days = (table.pop("timestamp") - pd.Timestamp("2024-03-01")).dt.days
    dates = pd.Timestamp("2024-03-01") + pd.to_timedelta(days, unit="D")
    table["ds"] = {"dates": dates, "whole numbers": days, "serials": days + 45352}[ds]
    table.loc[3, name] = " North\xa0yard"
    table = table.sample(frac=1, random_state=0) if shuffled else table
    found = read(table.to_csv(index=False)).apart()
    assert found.keys() == parts.keys()
    for key, part in parts.items():
        steps = (part.index - pd.Timestamp("2024-03-01")).days
        assert_holds(found[key], part.set_axis(steps) if ds == "whole numbers" else part)


@pytest.mark.parametrize("times", ["dates", "whole numbers", "staggered"])
def test_series_under_an_unknown_id_are_never_glued_together(read, times):
    table = pd.concat({"a": clean("h"), "b": clean("h") + 9000}, names=["sensor"]).reset_index()
    if times == "whole numbers":
        table["timestamp"] = np.tile(np.arange(80), 2)
    if times == "staggered":
        table["timestamp"] += pd.to_timedelta(30 * (table["sensor"] == "b"), unit="min")
    with pytest.raises(UsageError, match=r"data\.id_column"):
        read(table.to_csv(index=False))
    assert read(table.to_csv(index=False), id_column="sensor").ids == ("a", "b")


def test_a_weekdays_name_is_no_id(read):
    table = clean("D")
    table["visits"] += 20_000 * (table.index.day_of_week % 2)
    assert_holds(read(table.assign(weekday=table.index.day_name())), table)


def test_a_file_is_read_again_as_it_was_for_training(tmp_path):
    dated(clean()[["load"]], np.r_[0:40, 60:100], "day").to_csv(tmp_path / "a.csv")
    first = read_table(tmp_path / "a.csv", SeriesOptions())
    options = as_trained(SeriesOptions(), None, first.step)
    again = read_table(tmp_path / "a.csv", options, Wanted(channels=["load"], step=first.step))
    assert (again.times.tolist(), again.gaps.tolist()) == (first.times.tolist(), [40])


def test_a_price_of_999_stays_and_codes_do_not_hide_one_another(read):
    table = clean().assign(price=np.where(np.arange(80) % 9 < 4, 499, 999))
    assert_holds(read(table), table)
    for column, codes in ((1, [-200, -200, -127, -127]), (2, [-200] * 4)):
        coded = clean()
        coded.iloc[[3, 9, 20, 50], column] = codes
        with pytest.raises(UsageError, match=r"data\.missing"):
            read(coded)


def test_an_empty_row_in_a_lone_column_may_be_a_missing_step(read):
    values = [str(x) for x in np.random.default_rng(0).normal(size=30)]
    assert len(read("\n\n".join(["y", *values])).values) == 30
    with pytest.raises(UsageError, match="empty in row 5"):
        read("\n".join(["y", *values[:3], "", *values[3:]]))
