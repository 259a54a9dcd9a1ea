import re

import numpy as np
import pandas as pd
import pytest

from tsrep.data.steps import Step
from tsrep.data.table.options import SeriesOptions
from tsrep.data.table.reader import Wanted, as_trained, read_table
from tsrep.errors import UsageError


def clean(step="6h", rows=80, start="2024-03-01"):
    random = np.random.default_rng(0)
    columns = {
        "load": random.normal(0, 3000, rows).round(2),
        "T °C": random.normal(20, 3, rows).round(3),
        "visits": random.integers(900, 5000, rows),
    }
    return pd.DataFrame(columns, pd.date_range(start, periods=rows, freq=step, name="timestamp"))


@pytest.fixture
def read(tmp_path):
    def saved_and_read(content, encoding="utf-8", given=None, **options):
        text = content if isinstance(content, str) else content.to_csv()
        (tmp_path / "a.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "a.csv", SeriesOptions(encoding=given, **options))

    return saved_and_read


def assert_holds(series, table):
    assert series.columns == list(table.columns)
    np.testing.assert_array_equal(series.values, table.to_numpy(float))
    assert series.times.tolist() == table.index.tolist()
    assert len(series.gaps) == 0


def times_after(series, count):
    return series.step.after(series.times[-1:].repeat(count), np.arange(1, count + 1))


def said(series):
    return "\n".join(series.notes)


def european(table):
    texts = table.map(lambda x: f"{x:,}".translate(str.maketrans(",.", ".,")))
    return texts.to_csv(sep=";", date_format="%d.%m.%Y %H:%M")


def with_line(table, place, line):
    lines = table.to_csv().splitlines()
    return "\n".join([*lines[:place], line, *lines[place:]])


def dated(table, values, name="date"):
    return table.set_axis(pd.Index(values, name=name))


def _unix(table):
    return table.index.as_unit("s").astype(int)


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
    "two Unix times": lambda t: dated(t, _unix(t), "open_time").assign(end_time=_unix(t)).to_csv(),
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


@pytest.mark.parametrize("start", ["2024-03-29", "2024-10-25"])
def test_hours_across_a_clock_change_are_even_in_utc(read, start):
    table = clean("h", start=start)
    assert_holds(read(table.tz_localize("UTC").tz_convert("Europe/Berlin")), table)


def test_years_and_months_in_two_columns(read):
    table = clean("MS")
    assert_holds(
        read(table.assign(YEAR=table.index.year, MO=table.index.month).to_csv(index=False)), table
    )


def test_a_time_of_day_beside_daily_dates_is_not_the_time(read):
    table = clean("D")
    assert_holds(read(table.assign(sunrise=[f"6:{row % 60:02}" for row in range(80)])), table)


def test_local_midnights_stay_days(read):
    assert_holds(read(clean("D").tz_localize("Europe/Berlin")), clean("D"))


@pytest.mark.parametrize(
    "step",
    [
        "100ms",
        "10min",
        "3h",
        "D",
        "B",
        "W",
        "4W",
        "MS",
        "ME",
        "QS",
        "QE",
        "YS",
        "2D",
        "BME",
        "BMS",
        "BQE",
        "SMS",
        "SME",
        "WOM-3FRI",
        "bh",
    ],
)
def test_a_regular_series_has_no_gaps_and_continues_as_pandas_would(read, step):
    table = clean(step, rows=100, start="1924-01-01")
    series = read(table[:80])
    assert_holds(series, table[:80])
    assert times_after(series, 20).tolist() == table.index[80:].tolist()


def test_a_holiday_among_business_days_is_one_missing_step(read):
    table = clean("B")
    series = read(table.drop(table.index[11]))
    assert str(series.step) == "1 day (Mon Tue Wed Thu Fri)"
    assert series.step == Step.migrated({"unit": "workday", "workdays": "Mon Tue Wed Thu Fri"})
    assert_holds(series, table.mask(table.index.to_series() == table.index[11], axis=0))


def test_a_loggers_jitter_is_no_gap(read):
    table = clean("min")
    jitter = pd.to_timedelta(np.random.default_rng(0).integers(-2, 3, 80), unit="s")
    series = read(dated(table, table.index + jitter))
    assert (len(series.values), len(series.gaps), str(series.step)) == (80, 0, "1 minute")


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


def test_a_numeric_time_shows_gaps_and_a_channel_called_t_stays_one(read):
    series = read(dated(clean(), np.r_[0:40, 60:100] / 2, "t"))
    assert (series.step, series.gaps.tolist()) == (Step(0.5, "number"), [40])
    assert read(clean().rename(columns={"load": "t"}).to_csv(index=False)).columns[0] == "t"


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


def test_short_holes_get_missing_rows_and_long_ones_are_gaps(read):
    table = clean()
    series = read(table.drop(table.index[[*range(10, 15), *range(30, 36)]]))
    assert np.flatnonzero(np.isnan(series.values).all(1)).tolist() == list(range(10, 15))
    assert series.times.tolist() == table.index.delete(range(30, 36)).tolist()
    assert series.gaps.tolist() == [30]
    assert "5 missing timestamps, after row 11." in said(series)
    assert "1 gap that no window will cross, after row 26." in said(series)


@pytest.mark.parametrize("order", [1, -1])
def test_repeated_times_keep_only_what_they_agree_on(read, order):
    table = clean()
    series = read(pd.concat([table[:6], table[5:6].assign(load=1.0), table[6:]])[::order])
    table.iloc[5, 0] = np.nan
    assert_holds(series, table)
    assert "1 repeated timestamp" in said(series)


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


def hours(days=28):
    return pd.date_range("2024-03-04", periods=24 * days, freq="h", name="timestamp")


DAYS = pd.date_range("2024-03-04", periods=300, name="timestamp")
PATTERNS = {
    "opening hours": hours()[(hours().hour >= 6) & (hours().hour <= 18)],
    "half past, with a lunch break": (hours() + pd.Timedelta("30min"))[
        hours().hour.isin([9, 10, 11, 14, 15]) & (hours().day_of_week < 5)
    ],
    "a short Saturday": hours(42)[
        (hours(42).hour >= 9) & (hours(42).hour < np.where(hours(42).day_of_week == 5, 13, 18))
    ],
    "nights": hours()[(hours().hour >= 21) | (hours().hour < 4)],
    "three weekdays": DAYS[DAYS.day_of_week.isin([0, 2, 4])],
    "two weekdays": DAYS[DAYS.day_of_week.isin([0, 3])],
    "weekends": DAYS[DAYS.day_of_week >= 5],
    "the 30th": pd.DatetimeIndex(
        [pd.Timestamp("2020-01-30") + pd.DateOffset(months=n) for n in range(60)]
    ),
    "the 28th": pd.date_range("2020-07", periods=52, freq="MS") + pd.Timedelta(days=27),
}


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_forecasts_times_follow_the_files_pattern(read, pattern):
    times = PATTERNS[pattern]
    table = dated(clean(rows=len(times)), times, "timestamp")
    series = read(table[:-20])
    assert_holds(series, table[:-20])
    assert times_after(series, 20).tolist() == times[-20:].tolist()


def test_opening_hours_keep_the_local_clock_when_it_changes(read):
    times = PATTERNS["opening hours"]
    table = dated(clean(rows=len(times)), times, "timestamp")
    assert_holds(read(table.tz_localize("Europe/Berlin")), table)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    ("step", "rows"), [("h", 60), ("h", 400), ("D", 30), ("D", 60), ("10min", 500)]
)
def test_holes_at_random_make_no_pattern(seed, step, rows):
    times = pd.date_range("2024-01-01", periods=rows, freq=step)
    assert Step.of(times[np.random.default_rng(seed).random(rows) > 0.15]).weekly is None


def test_one_row_between_two_steps_is_skipped(read):
    for step, extra in (("MS", "2024-05-15"), ("D", "2024-03-10 12:00"), ("B", "2024-03-09")):
        series = read(with_line(clean(step), 5, f"{extra},1,2,3"))
        assert_holds(series, clean(step))
        assert "1 row between steps: row 6" in said(series)


@pytest.mark.parametrize(
    ("step", "spell"),
    [
        ("MS", lambda times: times.strftime("%Y%m")),
        ("MS", lambda times: times.strftime("%YM%m")),
        ("D", lambda times: times.strftime("%Y%m%d")),
        ("D", lambda times: times.as_unit("s").astype(int)),
        ("D", lambda times: [*times[:40].strftime("%d/%m/%Y"), *times[40:].strftime("%Y-%m-%d")]),
        ("QS", lambda times: times.to_period().strftime("Q%q %Y")),
        ("QS", lambda times: times.to_period().strftime("%Y-Q%q")),
        ("W-MON", lambda times: times.strftime("%G-W%V")),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_time_is_found_by_its_values_whatever_its_name(read, step, spell, order):
    table = clean(step, start="2001-01-01")
    assert_holds(read(dated(table, spell(table.index), "x")[::order]), table)


def test_a_measurement_is_kept_whatever_its_name_and_a_calendar_column_is_not(read):
    table, random = clean("h"), np.random.default_rng(1)
    table["HR"], table["day"] = random.integers(60, 100, 80), random.integers(0, 9, 80)
    table["uptime"] = random.integers(1, 60, 80).cumsum()
    calendar = {"a": table.index.hour + 1, "b": table.index.day_of_week, "c": _unix(table)}
    assert_holds(read(table.assign(**calendar)), table)


def test_the_time_that_a_row_was_saved_is_not_its_time(read):
    table = clean("D").rename_axis("day")
    late = pd.to_timedelta(np.random.default_rng(0).integers(0, 3600, 80), unit="s")
    assert_holds(read(table.assign(saved=table.index + late)[["saved", *table]]), table)


@pytest.mark.parametrize("column", [np.arange(80) ** 1.5, [f"period {n}" for n in range(80)]])
def test_an_ordered_column_that_is_no_known_time_is_asked_about(read, column):
    text = clean().assign(x=column).to_csv(index=False)
    with pytest.raises(UsageError, match=r"'x' may be.*\n.*data\.time_column"):
        read(text)
    assert len(read(text, time_column="none").values) == 80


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


@pytest.mark.parametrize("column", [100 - np.arange(80) / 10, np.arange(80) % 50])
def test_a_ramp_without_a_times_name_never_reorders_the_rows(read, column):
    with pytest.raises(UsageError, match="'x' may be"):
        read(clean().assign(x=column).to_csv(index=False))


def test_a_named_time_or_a_dates_parts_beat_numbers_that_only_look_like_times(read):
    table = clean("YS", start="1940").assign(people=180_000_000 + 2_400_000 * np.arange(80))
    table["people"] += np.random.default_rng(0).integers(9999, size=80)
    assert read(dated(table, table.index.year, "Year")).times.tolist() == list(range(1940, 2020))
    months = clean("MS")
    parts = months.assign(year=months.index.year, month=months.index.strftime("%B"))
    assert_holds(read(dated(parts, range(80), "sample")), months)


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


def test_a_few_open_sundays_are_kept(read):
    table = clean("D", rows=400)
    table = table[(table.index.day_of_week < 6) | (table.index.month == 12)]
    assert np.isfinite(read(table).values).all(1).sum() == len(table)


@pytest.mark.parametrize("kind", ["xlsx", "parquet"])
def test_a_typed_date_beside_a_typed_clock(tmp_path, kind):
    table = dated(clean(), clean().index.normalize()).assign(Time=clean().index.time)
    (table.to_excel if kind == "xlsx" else table.to_parquet)(tmp_path / f"a.{kind}")
    assert_holds(read_table(tmp_path / f"a.{kind}", SeriesOptions()), clean())


def test_an_empty_row_in_a_lone_column_may_be_a_missing_step(read):
    values = [str(x) for x in np.random.default_rng(0).normal(size=30)]
    assert len(read("\n\n".join(["y", *values])).values) == 30
    with pytest.raises(UsageError, match="empty in row 5"):
        read("\n".join(["y", *values[:3], "", *values[3:]]))
