"""A table's times: which column holds them, their step, and their pattern."""

import numpy as np
import pandas as pd
import pytest

from tests.tables import assert_holds, clean, dated, said, unix_times, with_line
from tsrep.data.steps import Step
from tsrep.data.table.options import SeriesOptions
from tsrep.data.table.reader import read_table
from tsrep.errors import UsageError


def times_after(series, count):
    return series.step.after(series.times[-1:].repeat(count), np.arange(1, count + 1))


@pytest.mark.parametrize("start", ["2024-03-29", "2024-10-25"])
def test_hours_across_a_clock_change_are_even_in_utc(read, start):
    table = clean("h", start=start)
    assert_holds(read(table.tz_localize("UTC").tz_convert("Europe/Berlin")), table)


@pytest.mark.parametrize("form", ["%H:%M %d %b %Y", "%H:%M %m/%d/%Y", "%d.%m.%Y %H:%M"])
def test_a_first_date_whose_fields_are_equal_does_not_swap_them(read, form):
    table = clean("h", rows=11, start="2001-01-01 01:01")
    assert_holds(read(table.to_csv(date_format=form)), table)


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


def test_a_numeric_time_shows_gaps_and_a_channel_called_t_stays_one(read):
    series = read(dated(clean(), np.r_[0:40, 60:100] / 2, "t"))
    assert (series.step, series.gaps.tolist()) == (Step(0.5, "number"), [40])
    assert read(clean().rename(columns={"load": "t"}).to_csv(index=False)).columns[0] == "t"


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
    calendar = {"a": table.index.hour + 1, "b": table.index.day_of_week, "c": unix_times(table)}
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


def test_a_few_open_sundays_are_kept(read):
    table = clean("D", rows=400)
    table = table[(table.index.day_of_week < 6) | (table.index.month == 12)]
    assert np.isfinite(read(table).values).all(1).sum() == len(table)


@pytest.mark.parametrize("kind", ["xlsx", "parquet"])
def test_a_typed_date_beside_a_typed_clock(tmp_path, kind):
    table = dated(clean(), clean().index.normalize()).assign(Time=clean().index.time)
    (table.to_excel if kind == "xlsx" else table.to_parquet)(tmp_path / f"a.{kind}")
    assert_holds(read_table(tmp_path / f"a.{kind}", SeriesOptions()), clean())
