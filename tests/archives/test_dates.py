from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.archives.dates import DateOrder, order_shown_by, read_date

MOMENT = datetime(2025, 3, 4, 14, 5, tzinfo=UTC)


@pytest.mark.parametrize(
    "written",
    [
        "2025-03-04T14:05:00Z",
        "2025-03-04t14:05:00z",
        "2025-03-04T14:05:00.000000000Z",
        " 2025-03-04 14:05 ",
        "2025-03-04 14:05:00,000",
        "2025-03-04T16:05:00+02:00",
        "2025-03-04 16:05:00+02",
        "2025-03-04 09:05:00 -0500",
        "2025-03-04 09:05:00 -0500 EST",
        "2025-03-04 14:05:00 +0000 UTC",
        "2025-03-04 14:05:00 UTC",
        "2025-03-04 06:05:00 PST",
        "2025-03-04 16:05 GMT+2",
        "2025-03-04 16:05 UTC+02:00",
        "2025/3/4 2:05 PM",
        "2025.03.04 14.05",
        "2025-03-04T14-05-00",
        "2025-03-04_14-05-00",
        "2025年3月4日 14:05",
        "20250304T140500Z",
        "20250304140500",
        "1741097100",
        "1741097100.0",
        "1741097100000",
        "1741097100000000000",
        "45720.586805556",
        "4 March 2025 14:05",
        "March 4th, 2025 at 2:05\u202fPM",
        "04-Mar-25 14:05",
        "Tue, 04 Mar 2025 14:05:00 GMT",
        "Tue Mar 04 2025 15:05:00 GMT+0100 (Central European Standard Time)",
    ],
)
def test_spellings_of_one_moment(written):
    assert read_date(written) == MOMENT


@pytest.mark.parametrize(
    "written", ["04/03/2025 14:05", "4.3.2025, 14:05", "14:05 4/3/25", "04-03-25 2:05 pm"]
)
def test_two_leading_numbers_need_an_order(written):
    assert read_date(written, order=lambda: DateOrder.DAY_FIRST) == MOMENT
    assert read_date(written, order=lambda: DateOrder.MONTH_FIRST) == MOMENT.replace(month=4, day=3)
    with pytest.raises(ValueError, match="--date-order day-first"):
        read_date(written)


def test_one_date_settles_the_order_for_all():
    assert order_shown_by(["03/04/2025", "2025-03-14", "14/03/2025"]) is DateOrder.DAY_FIRST
    assert order_shown_by(["03/04/2025 13:00", "3/14/25"]) is DateOrder.MONTH_FIRST
    assert order_shown_by(["03/04/2025 23:14:13", "2025-03-14", "2025/03/14 10.20.30"]) is None
    assert read_date("03/03/2025").date().isoformat() == "2025-03-03"
    with pytest.raises(ValueError, match="not day-first"):
        read_date("03/14/2025", order=lambda: DateOrder.DAY_FIRST)


def test_a_zone_applies_only_where_none_is_written():
    berlin = ZoneInfo("Europe/Berlin")
    for written in ("2025-03-04 15:05", "2025-03-04T14:05Z", "1741097100"):
        assert read_date(written, berlin) == MOMENT


@pytest.mark.parametrize(
    "written",
    [
        *("14:05", "March 2025", "March 4", "2025", "2025-03", "Tuesday", "yesterday", "0", "nan"),
        *(
            "2025-03-04+02:00",
            "2025-13-04",
            "2025-02-30",
            "31/31/2025",
            "1970-01-01",
            "9999-12-31T23:59-23:00",
        ),
        *(
            "2025-03-04 14:05 IST",
            "04-Mar-2025 14:05 CST",
            "2 pm 4/3/2025",
            "2025-03-04 14:05 +9900",
            "1.7411E+09",
            "9" * 500,
        ),
    ],
)
def test_a_part_of_a_date_is_never_filled_in(written):
    with pytest.raises(ValueError, match=r"date|zone"):
        read_date(written)


def test_the_future_is_refused():
    with pytest.raises(ValueError, match="in the future"):
        read_date((datetime.now(UTC) + timedelta(hours=1)).isoformat())


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.integers(1_000_000_000, 1_750_000_000),
    st.sampled_from(["%d/%m/%Y %H:%M:%S", "%d.%m.%y %I:%M:%S %p", "%b %d, %Y %H:%M:%S", "%c"]),
)
def test_any_past_moment_comes_back(seconds, pattern):
    moment = datetime.fromtimestamp(seconds, UTC)
    assert read_date(moment.strftime(pattern), order=lambda: DateOrder.DAY_FIRST) == moment
    assert read_date(str(seconds * 1000)) == moment


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.text("0123456789-/.:, +TZMarpm²٣\0", max_size=30))
def test_anything_else_is_a_past_moment_or_a_value_error(written):
    with suppress(ValueError):
        assert 2000 <= read_date(written).year <= datetime.now(UTC).year
