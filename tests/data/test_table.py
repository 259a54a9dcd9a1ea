import re

import numpy as np
import pandas as pd
import pytest

from tsrep.data.steps import Step
from tsrep.data.table.options import TableOptions
from tsrep.data.table.reader import read_table
from tsrep.errors import UsageError
from tsrep.tasks.forecast.windows import times_after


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
    def saved_and_read(content, encoding="utf-8", **options):
        text = content if isinstance(content, str) else content.to_csv()
        (tmp_path / "a.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "a.csv", TableOptions(**options))

    return saved_and_read


def assert_holds(series, table):
    assert series.columns == list(table.columns)
    np.testing.assert_array_equal(series.values, table.to_numpy(float))
    assert series.times.tolist() == table.index.tolist()
    assert len(series.gaps) == 0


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
    assert_holds(read_table(tmp_path / "a.parquet", TableOptions()), clean())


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
    "step", ["100ms", "10min", "3h", "D", "B", "W", "4W", "MS", "ME", "QS", "QE", "YS"]
)
def test_a_regular_series_has_no_gaps_and_continues_as_pandas_would(read, step):
    table = clean(step, rows=100, start="1924-01-01")
    series = read(table[:80])
    assert_holds(series, table[:80])
    assert times_after(series, 20).tolist() == table.index[80:].tolist()


def test_a_holiday_among_business_days_is_one_missing_step(read):
    table = clean("B")
    series = read(table.drop(table.index[11]))
    assert series.step == Step(1, "workday", "Mon Tue Wed Thu Fri")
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
        series = read_table(file, TableOptions())
        table = pd.read_csv(file, index_col=0, parse_dates=True, na_values=[-9999])
        table = table[~table.index.duplicated()].dropna(how="all")
        ours = pd.DataFrame(series.values, series.times).dropna(how="all")
        assert ours.index.tolist() == table.index.tolist(), file
        np.testing.assert_allclose(ours, table, rtol=1e-12, err_msg=file.name)
