from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitoring import InputError
from monitoring.periods import Calendar

NEW_YORK = ZoneInfo("America/New_York")
ZONES = ["UTC", "America/New_York", "America/Havana", "Asia/Kolkata", "Australia/Lord_Howe"]


@pytest.mark.parametrize(("key", "hours"), [("2026-03-08", 23), ("2026-11-01", 25)])
def test_a_day_follows_daylight_saving(key, hours):
    start, end = Calendar("day", NEW_YORK).bounds(key)
    assert end - start == timedelta(hours=hours)
    assert len(set(Calendar("hour", NEW_YORK).keys(start, end))) == hours


def test_keys_are_local_except_hours():
    moment = datetime(2027, 1, 1, 3, tzinfo=UTC)
    keys = [Calendar(every, NEW_YORK).key_of(moment) for every in ("hour", "day", "week", "month")]
    assert keys == ["2027-01-01T03Z", "2026-12-31", "2026-W53", "2026-12"]


@given(
    st.sampled_from(["hour", "day", "week", "month"]),
    st.sampled_from(ZONES),
    st.integers(0, 17_000),
)
def test_batches_tile_time(every, zone, hours):
    calendar, moment = (
        Calendar(every, ZoneInfo(zone)),
        datetime(2025, 6, 1, tzinfo=UTC) + timedelta(hours=hours),
    )
    start, end = calendar.bounds(calendar.key_of(moment))
    assert start <= moment < end
    assert calendar.key_of(end) > calendar.key_of(moment)
    assert calendar.bounds(calendar.key_of(end))[0] == end


def test_a_range_includes_both_ends_and_refuses_nonsense():
    calendar = Calendar("day", ZoneInfo("UTC"))
    span = calendar.span("2026-W10", "2026-03")
    assert (span.start.isoformat()[:10], span.end.isoformat()[:10]) == ("2026-03-02", "2026-04-01")
    for first, last in (("soon", None), ("2026-03-02", "2026-03-01")):
        with pytest.raises(InputError):
            calendar.span(first, last)
