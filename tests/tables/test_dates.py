"""Dates and times as people type them, and the clocks that they are on."""

import datetime as dt
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil import tz
from numpy.testing import assert_allclose, assert_array_equal

import fastelm
from fastelm._kernels.encoding import to_part
from fastelm._table import clocks
from fastelm._table.dates import dates_in
from tests.tables.columns import assert_read_as, by_level, encoder_of, features, fit

SECONDS = np.random.default_rng(0).integers(4 * 365 * 86400, size=300)
MOMENTS = pd.Timestamp("2019-01-01") + pd.to_timedelta(SECONDS, "s")


@pytest.mark.parametrize(
    ("form", "unit"),
    [
        *((form, "D") for form in ("%Y/%m/%d", "%Y.%m.%d", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y")),
        *((form, "D") for form in ("%m/%d/%y", "%d-%m-%y", "%d %b %Y", "%d-%b-%y", "%d%b%Y")),
        *((form, "D") for form in ("%B %d, %Y", " %A, %d %B %Y ", "%b %d, %y")),
        ("%m/%d/%y %H:%M", "min"),
        ("%H:%M %d/%m/%Y", "min"),
        ("%d/%m/%Y %I:%M:%S %p", "s"),
        ("%a %b %d %H:%M:%S %Y", "s"),
        ("%Y-%m-%d %H:%M EST", "min"),
    ],
)
@pytest.mark.parametrize("case", [str, str.upper])
def test_a_typed_date_gives_the_clean_result(form, unit, case):
    assert_read_as([case(text) for text in MOMENTS.strftime(form)], MOMENTS.floor(unit))


@pytest.mark.parametrize("form", ["%Y-%m", "%b %Y", "%m/%Y", "%b-%y"])
def test_months_are_their_first_days(form):
    assert_read_as(MOMENTS.strftime(form), MOMENTS.to_period("M").to_timestamp())


def test_two_digit_years_stay_in_one_stretch():
    births = pd.date_range("1938-01-01", "2006-01-01", freq="97D")
    assert_read_as(births.strftime("%d/%m/%y"), births)
    assert_read_as(births.strftime("%y/%m/%d"), births)
    assert_read_as(births.strftime("%y-%b-%d"), births)


@pytest.mark.parametrize(
    "cells",
    [
        ["3/4/21", "5/6/21"],
        ["01.02.2021", "01.03.2021"],
        ["13/4/2021", "4/13/2021", "3/4/2021"],
        MOMENTS.strftime("%y-%m-%d").tolist(),
        MOMENTS.strftime("%y-%b-%d").tolist(),
    ],
)
def test_dates_that_no_row_settles_are_an_error(cells):
    with pytest.raises(ValueError, match=r"column 'a' is ambiguous.*pandas.to_datetime.*format="):
        encoder_of(cells * 10)
    assert "category" in encoder_of(cells * 10, categorical=["a"]).columns[0]


def test_the_order_of_training_holds_later():
    encoder = encoder_of(MOMENTS.strftime("%d/%m/%Y"))
    assert features(encoder, ["3/4/2021"]).equals(features(encoder, [dt.date(2021, 4, 3)]))
    with pytest.raises(ValueError, match="'4/13/2021', which is not written as those were"):
        features(encoder, ["4/13/2021"])


@pytest.mark.parametrize(
    "levels", [["May", "June"], ["22-Jan", "15-Oct"], ["1.2.3", "2.0.1"], ["1-6", "7-12"]]
)
def test_what_has_no_year_is_no_date(levels):
    assert "category" in encoder_of(*by_level(levels)).columns[0]


@pytest.mark.parametrize("form", ["%H:%M:%S", "%I:%M:%S %p"])
def test_a_time_of_day_is_the_time_since_midnight(form):
    assert_read_as(MOMENTS.strftime(form), MOMENTS - MOMENTS.floor("D"))
    assert_read_as(MOMENTS.time, MOMENTS - MOMENTS.floor("D"))


def test_the_parts_of_a_month_are_the_calendars():
    days = pd.DatetimeIndex(np.arange("1599-12-01", "2401-03-01", 3, "M8[D]").astype("M8[s]"))
    for part, expected in ((1, days.day), (2, days.days_in_month - days.day)):
        to_part(seconds := days.asi8 + 4e4, part)
        assert_array_equal(seconds, expected)


@pytest.mark.parametrize("is_special", [lambda d: d.day == 25, lambda d: d.is_month_end])
def test_one_day_of_the_month_is_learnt(is_special, rng):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1500, size=3000), "D")
    X, truth = pd.DataFrame({"a": days}), 5.0 * is_special(days)
    model = fastelm.fit(X[:2000], truth[:2000] + rng.normal(0, 0.3, 2000), n_hidden=100, rng=0)
    assert model.score(X[2000:], truth[2000:]) > 0.95


ZONES = {
    "offset": dt.timezone(dt.timedelta(hours=5, minutes=30)),
    "dateutil's offset": tz.tzoffset(None, -3 * 3600),
    "without a name": tz.gettz("America/New_York"),
    "named": "Australia/Adelaide",
}


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize(
    "form", [lambda m: m, lambda m: m.astype(object), lambda m: m.map(pd.Timestamp.isoformat)]
)
def test_hours_are_as_written_in_any_zone(zone, form):
    moments = MOMENTS.tz_localize("UTC").tz_convert(ZONES[zone])
    encoder = encoder_of(cells := form(pd.Series(moments)))
    for rows in (slice(3), slice(None)):
        found = features(encoder, cells[rows])["a hour sine"]
        assert_allclose(found, np.sin(moments[rows].hour / 12 * np.pi), atol=1e-12)


def test_one_instant_in_two_offices_has_two_hours():
    moments = [m.tz_convert(z) for m in MOMENTS.tz_localize("UTC") for z in ("UTC", "Asia/Tokyo")]
    found = features(encoder_of(moments), moments)["a hour sine"]
    assert_allclose(found, np.sin([m.hour / 12 * np.pi for m in moments]), atol=1e-12)


def test_an_unknown_zone_is_no_utc(monkeypatch):
    def no_database(name):
        raise KeyError(name)

    monkeypatch.setattr(clocks, "ZoneInfo", no_database)
    with pytest.raises(ValueError, match=r"column 'a'.*'Pacific/Fiji' is unknown.*tzdata"):
        encoder_of(MOMENTS.tz_localize("UTC").tz_convert("Pacific/Fiji"))


@pytest.mark.parametrize("categorical", [None, ["a"]])
@pytest.mark.parametrize("library", [pl.from_arrow, pa.Table.to_pandas, lambda table: table])
@pytest.mark.skipif(pd.__version__ < "3", reason="older frames cannot show the year 10000")
def test_the_ends_of_time_in_a_zone(library, categorical):
    ends = np.array(["9999-12-31T23:59:59", "1901-06-01", "2021-01-01"] * 20, "M8[us]")
    X = library(pa.table({"a": pa.array(ends, pa.timestamp("us", "Europe/Berlin"))}))
    model = fit(X, categorical=categorical)
    assert_allclose(model.predict(X[:3]), model.predict(X)[:3])
    assert len(set(model.predict(X[:3]))) == 3


@pytest.mark.parametrize(
    ("written", "offset"),
    [("GMT+0100", "+01:00"), ("UTC+05:30", "+05:30"), ("GMT-3", "-03:00"), ("CET+0100", "+01:00")],
)
def test_an_offset_after_a_zones_name_has_its_own_sign(written, offset):
    assert_read_as(MOMENTS.strftime(f"%a %b %d %Y %H:%M:%S {written}"), MOMENTS.tz_localize(offset))


@pytest.mark.parametrize(
    ("form", "odd"), [("%Y-%m-%d", "3/4/21"), ("%m/%d/%Y", "13/01/2020"), ("%d/%m/%y", "1/13/20")]
)
def test_a_date_in_another_order_is_a_stray(form, odd):
    assert_read_as([*MOMENTS.strftime(form), odd], [*MOMENTS.floor("D"), None])


@pytest.mark.parametrize("form", ["%m/%d/%Y", "%d/%m/%Y", "%m/%d/%y", "%d-%b-%y"])
@pytest.mark.parametrize(("step", "count"), [("MS", 12), ("MS", 40), ("QS", 8), ("ME", 100)])
def test_the_starts_and_ends_of_months_settle_the_order(form, step, count):
    months = pd.date_range("2015-01-01", periods=count, freq=step).repeat(3)
    assert_read_as(months.strftime(form), months)


def test_a_stream_that_warms_up_in_doubt_says_what_to_do():
    days = pd.date_range("2022-03-01", periods=40).strftime("%m/%d/%Y").to_frame(name="a")
    y = np.arange(40) / 7
    with pytest.raises(ValueError, match=r"ambiguous.*more warmup_rows"):
        fastelm.Stream(n_hidden=5, warmup_rows=10).update(days[:10], y[:10])
    fastelm.Stream(n_hidden=5, warmup_rows=20).update(days[:10], y[:10]).update(days[10:], y[10:])


def test_dates_in_a_categorical_are_read():
    assert_read_as(pd.Categorical(MOMENTS.strftime("%Y-%m-%d")), MOMENTS.floor("D"))


@pytest.mark.parametrize("levels", [["3.8.10", "3.9.12", "2.7.11"], ["1.14.10", "1.15.11"]])
def test_versions_are_no_dates_but_unpadded_days_are(levels):
    assert "category" in encoder_of(levels * 50).columns[0]
    assert_read_as([f"{m.day}.{m.month}.{m:%y}" for m in MOMENTS], MOMENTS.floor("D"))


def kind_of(cells):
    table = {"a": cells, "x": np.arange(len(cells)) % 7}
    with warnings.catch_warnings(action="ignore"):
        model = fastelm.fit(table, np.sin(np.arange(len(cells))), n_hidden=2, rng=0)
    return model.hidden.encoder._readers[0].kind


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d 0{0}:00-1{0}:30",
        "%Y-%m-%d 0{0}:00-{1}:00",
        "%d.%m.%Y 0{0}:00 - 1{0}:00",
        "%Y-%m-%d - %Y-%m-28",
        "%Y-%m-%d/%Y-%m-28",
        "{0}-1{0} %B %Y",
        "%b-Dec %Y",
        "%Y-%m-%d-1{0}",
        "%Y%m%dX1{0}",
        "%Y%m%d-1{0}30",
        "T-%Y-%m-%d",
        "%Y-%m-AD",
    ],
)
def test_a_range_or_a_part_number_is_no_date(form):
    days = pd.date_range("2021-01-01", periods=120, freq="5D")
    assert (
        kind_of([d.strftime(form.format(1 + i % 9, 3 + i % 9)) for i, d in enumerate(days)])
        != "date"
    )


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %I:%M:%S.%f %p +02:00",
        "%Y-%m-%dT%I:%M:%S.%f%p",
        "%m/%d/%Y %I:%M:%S.%f %p -0500",
        "%Y-%m-%d %H:%M-05:00",
        "%a %b %d %H:%M:%S +0000 %Y",
        "%a %b %d %Y %H:%M:%S GMT+0200 (CEST)",
        "%B %d, %Y at %I:%M %p",
    ],
)
def test_the_afternoon_survives_any_fraction_and_offset(form):
    times = pd.date_range("2021-01-01 00:00:00.123456", periods=90, freq="1733min")
    found = [dates_in(text, ["MDY"])["MDY"] for text in times.strftime(form)]
    assert [(m.day, m.hour, m.minute) for m in found] == [(t.day, t.hour, t.minute) for t in times]
    assert kind_of(list(times.strftime(form))) == "date"


def test_whole_days_are_a_duration_unless_other_units_stand_beside_them():
    days = [f"{count} day{'s' * (count != 1)}" for count in range(60)]
    model = fastelm.fit({"a": days}, np.arange(60.0) + 0.5, rng=0)
    assert model.predict({"a": ["5 days", "5 days 12:00:00"]}) == pytest.approx([5.5, 6], abs=0.01)
    assert kind_of([*days, "2 weeks", "3 weeks"] * 2) == "category"
