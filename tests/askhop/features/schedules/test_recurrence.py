"""When schedules are due. The properties are checked against a walk over the minutes, which knows no rules."""

from calendar import monthrange
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice, pairwise
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
from dateutil.rrule import rrulestr
from hypothesis import given, settings
from hypothesis import strategies as st

from askhop.core.translator import Failure, Translator
from askhop.features.schedules import schedule_wording, small_models, timing, timing_cues
from askhop.features.schedules.recurrence import WEEKDAYS, format_rule, occurrences, parse_rule
from askhop.features.schedules.remind import parse_delay
from bot.telegram.features.schedules import depends_on_clock
from memory.schedules import Schedule

# With the days of 2027 on which their clocks change. Santiago's change at midnight, and Lord Howe's by half an hour.
CHANGES = {
    "Europe/Berlin": [date(2027, 3, 28), date(2027, 10, 31)],
    "America/New_York": [date(2027, 3, 14), date(2027, 11, 7)],
    "America/Santiago": [date(2027, 4, 4), date(2027, 9, 5)],
    "Australia/Lord_Howe": [date(2027, 4, 4), date(2027, 10, 3)],
    "Pacific/Chatham": [date(2027, 4, 4), date(2027, 9, 26)],
    "Asia/Kathmandu": [date(2027, 3, 28)],
    "Pacific/Kiritimati": [date(2027, 12, 31)],
}
changes = st.sampled_from([(zone, day) for zone, days in CHANGES.items() for day in days])
clock_times = st.builds(time, st.sampled_from([0, 1, 2, 2, 3, 13, 23]), st.sampled_from([0, 15, 30, 45]))


def instant(text, zone="UTC"):
    return datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(zone)).timestamp()


def plan(at, repeat="", zone="Europe/Berlin", now="2027-01-13T10:00"):
    blank = Schedule(key="", memory_owner="", chat=1, owner="1", text="Tea", zone=zone)
    return timing.set_time(blank, at, parse_rule(repeat), instant(now, zone))


def runs(schedule, count):
    """The instants of its next runs, each computed from the one before, as the ticker does."""
    found = []
    while len(found) < count and schedule.status == "active":
        found.append(schedule.next_at)
        schedule = timing.advance(schedule, schedule.next_at)
    return found


def local(schedule, count):
    return [f"{datetime.fromtimestamp(at, ZoneInfo(schedule.zone)):%Y-%m-%d %H:%M}" for at in runs(schedule, count)]


def first_shown(day, clock, zone):
    """The first instant at which the zone's clocks show this time or a later one."""
    wanted = datetime.combine(day, clock)
    moment = wanted.replace(tzinfo=UTC) - timedelta(hours=15)
    while moment.astimezone(ZoneInfo(zone)).replace(tzinfo=None) < wanted:
        moment += timedelta(minutes=15)
    return moment.timestamp()


@given(changes, clock_times)
def test_a_daily_time_comes_once_a_day_when_the_clocks_first_reach_it(change, clock):
    zone, days = change[0], [change[1] + timedelta(days=n) for n in range(-2, 3)]
    schedule = plan(f"{days[0]}T{clock:%H:%M}", "FREQ=DAILY", zone)
    assert runs(schedule, 5) == [first_shown(day, clock, zone) for day in days]


@given(changes, clock_times, st.sets(st.sampled_from(WEEKDAYS), min_size=1), st.integers(-3 * 96, 400 * 96))
def test_after_any_downtime_the_next_time_is_the_first_one_ahead(change, clock, weekdays, quarters):
    zone, start = change[0], change[1] - timedelta(days=20)
    schedule = plan(f"{start}T{clock:%H:%M}", f"FREQ=WEEKLY;BYDAY={','.join(sorted(weekdays))}", zone)
    now = instant(f"{change[1]}T00:00", zone) + 900 * quarters
    days = (datetime.fromtimestamp(now, UTC).date() + timedelta(days=n) for n in range(-2, 10))
    times = (first_shown(day, clock, zone) for day in days if WEEKDAYS[day.weekday()] in weekdays)
    assert timing.advance(schedule, now).next_at == next(at for at in times if at > now)


@given(changes, st.sampled_from([15, 30, 45, 60, 90]))
def test_short_intervals_only_go_forward_and_show_no_time_twice(change, minutes):
    schedule = plan(f"{change[1] - timedelta(days=1)}T21:00", f"FREQ=MINUTELY;INTERVAL={minutes}", change[0])
    instants = runs(schedule, 36)
    assert all(0 < b - a <= 60 * minutes + 3600 for a, b in pairwise(instants))
    assert len(set(local(schedule, 36))) == 36


@settings(max_examples=40)
@given(st.sampled_from(list(CHANGES)), st.integers(27, 31), clock_times, st.booleans())
def test_a_monthly_day_falls_on_a_short_months_last(zone, day, clock, is_named):
    schedule = plan(f"2027-01-{day}T{clock:%H:%M}", "FREQ=MONTHLY" + f";BYMONTHDAY={day}" * is_named, zone)
    months = [(2027 + n // 12, n % 12 + 1) for n in range(15)]
    days = [date(year, month, min(day, monthrange(year, month)[1])) for year, month in months]
    assert runs(schedule, 15) == [first_shown(day, clock, zone) for day in days]


@given(changes, st.integers(0, 6 * 60), st.integers(1, 600))
def test_a_duration_is_elapsed_time_also_in_a_repeated_hour(change, past_midnight, minutes):
    now = instant(f"{change[1]}T00:00", change[0]) + 60 * past_midnight
    assert timing.parse_time(f"PT{minutes}M", ZoneInfo(change[0]), now)[1] == now + 60 * minutes


@pytest.mark.parametrize(
    ("at", "repeat", "expected"),
    [
        ("2027-03-28T02:30", "", ["2027-03-28 03:00"]),
        ("P11W", "", ["2027-03-31 10:00"]),
        ("2027-01-14T09:00-05:00", "", ["2027-01-14 15:00"]),
        ("2027-01-13T07:00", "RRULE:FREQ=WEEKLY;BYDAY=MO,TH;COUNT=2", ["2027-01-14 07:00", "2027-01-18 07:00"]),
        ("2027-01-14T08:00", "freq=daily;until=20270115", ["2027-01-14 08:00", "2027-01-15 08:00"]),
        ("2027-01-14T08:00", "FREQ=DAILY;UNTIL=20270115T065900Z", ["2027-01-14 08:00"]),
        ("2028-02-29T08:00", "FREQ=YEARLY;COUNT=2", ["2028-02-29 08:00", "2029-02-28 08:00"]),
        ("2027-01-14T08:00", "FREQ=MONTHLY;BYDAY=-1FR;COUNT=2", ["2027-01-29 08:00", "2027-02-26 08:00"]),
        ("PT1M", "FREQ=DAILY;BYHOUR=8,20;COUNT=2", ["2027-01-13 20:00", "2027-01-14 08:00"]),
    ],
)
def test_a_rule_runs_to_its_end(at, repeat, expected):
    assert local(plan(at, repeat), 5) == expected


def listed(values):
    return st.lists(st.sampled_from(list(values)), min_size=1, max_size=3, unique=True).map(
        lambda chosen: ",".join(map(str, chosen))
    )


@settings(max_examples=150)
@given(
    st.fixed_dictionaries(
        {"FREQ": st.sampled_from(["MINUTELY", "HOURLY", "DAILY", "WEEKLY", "MONTHLY", "YEARLY"])},
        optional={
            "INTERVAL": st.sampled_from(["11", "13", "17"]),
            "BYDAY": listed(WEEKDAYS),
            "BYHOUR": listed(range(24)),
            "BYMINUTE": listed(range(60)),
        },
    ),
    st.datetimes(datetime(2027, 1, 1), datetime(2027, 1, 28)).map(lambda start: start.replace(microsecond=0, fold=0)),  # noqa: DTZ001
)
def test_our_walk_over_the_days_gives_the_times_that_dateutil_does(rule, start):
    expected = list(islice(rrulestr(format_rule(rule), dtstart=start), 4))
    assert list(islice(occurrences(rule, start), 4)) == expected
    assert expected[-1] in islice(occurrences(rule, start, since=expected[-1]), 1440)


@pytest.mark.parametrize(
    ("at", "repeat", "first"),
    [
        ("PT1M", "FREQ=MINUTELY;BYMONTH=2;BYDAY=MO;BYHOUR=23;BYMINUTE=59", "2027-02-01 23:59"),
        ("1900-01-01T00:00", f"FREQ=DAILY;BYHOUR={','.join(map(str, range(24)))};BYMINUTE=0,30", "2027-01-13 10:00"),
        ("1900-01-01T09:00", "FREQ=WEEKLY;INTERVAL=2", "2027-01-25 09:00"),
    ],
)
def test_a_sparse_rule_or_an_early_start_is_followed(at, repeat, first):
    assert local(plan(at, repeat), 1) == [first]


def test_a_clock_that_falls_behind_undoes_no_real_downtime():
    daily = replace(plan("2027-01-14T09:00", "FREQ=DAILY"), saved_at=instant("2027-01-13T10:00"))
    later = timing.advance(timing.note_leap(daily, instant("2027-02-01T12:00")), instant("2027-02-01T12:00"))
    assert timing.undo_leap(later, instant("1970-01-02T00:00")) == later
    assert timing.undo_leap(later, instant("2027-01-13T10:05")).next_at == daily.next_at


@pytest.mark.parametrize(
    ("at", "repeat", "key"),
    [
        ("2027-01-13T09:59", "", "past"),
        ("2020-01-13T09:59", "FREQ=MINUTELY", "past"),
        ("0100-01-01T09:00", "FREQ=WEEKLY", "past"),
        ("2027-02-30T09:00", "", "time"),
        ("2027-02-03T13:00Z", "", "time"),
        ("2027-02-03", "", "time"),
        ("soon", "", "time"),
        ("P", "", "time"),
        ("PT99999999999999999999H", "", "time"),
        ("2400-01-01T09:00", "", "far"),
        ("PT1M", "FREQ=SECONDLY", "rule"),
        ("PT1M", "FREQ=DAILY;INTERVAL=0", "rule"),
        ("PT1M", "BYDAY=MO", "rule"),
        ("PT1M", "FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30", "never"),
        ("PT1M", "FREQ=MINUTELY;INTERVAL=1440;BYHOUR=3", "never"),
        ("PT1M", "FREQ=DAILY;INTERVAL=7;BYDAY=MO", "never"),
        ("PT1M", "FREQ=DAILY;UNTIL=20200101", "never"),
        ("PT1M", "FREQ=DAILY;COUNT=5000", "count"),
    ],
)
def test_what_cannot_be_kept_to_is_refused(at, repeat, key):
    with pytest.raises(Failure) as refusal:
        plan(at, repeat)
    assert refusal.value.key == f"schedule_{key}"


@pytest.mark.parametrize(
    ("repeat", "at", "expected"),
    [
        ("FREQ=WEEKLY;BYDAY=MO,TU;BYHOUR=7", "2027-02-01T10:30", ["2027-02-01 10:30", "2027-02-02 10:30"]),
        ("FREQ=WEEKLY;BYDAY=MO", "2027-02-03T07:00", ["2027-02-03 07:00", "2027-02-10 07:00"]),
        ("FREQ=MONTHLY;BYMONTHDAY=31", "2027-02-28T10:00", ["2027-02-28 10:00", "2027-03-31 10:00"]),
    ],
)
def test_a_recurring_one_that_is_moved_keeps_its_rhythm(repeat, at, expected):
    assert local(timing.move(plan("2027-02-01T07:00", repeat), at, instant("2027-01-14T00:00")), 2) == expected


@pytest.mark.parametrize(
    ("repeat", "at", "expected"),
    [
        ("FREQ=WEEKLY", "2027-02-01T07:00", ["2027-02-08 07:00"]),
        ("FREQ=DAILY", "2027-02-07T23:59", ["2027-02-08 07:00"]),
        ("FREQ=DAILY;COUNT=2", "2027-02-07T23:59", []),
    ],
)
def test_a_skip_leaves_out_the_times_up_to_its_minute_and_no_more_when_repeated(repeat, at, expected):
    now = instant("2027-01-14T00:00")
    assert local(timing.skip(timing.skip(plan("2027-02-01T07:00:30", repeat), at, now), at, now), 1) == expected


@pytest.mark.parametrize(
    ("repeat", "language", "words"),
    [
        ("", "en", "Friday 15 January 2027, 17:00 (Europe/Berlin)"),
        ("FREQ=WEEKLY;BYDAY=FR", "zh", "每周的星期五。下一次：星期五 2027年1月15日 17:00（Europe/Berlin）"),
        ("FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR", "en", "Every week on Monday, Tuesday, Wednesday, Thursday and Friday."),
        ("FREQ=WEEKLY", "en", "Every week on Friday."),
        ("FREQ=MONTHLY", "en", "Every month on the 15th day."),
        ("FREQ=YEARLY", "en", "Every year in January on the 15th day."),
        ("FREQ=MONTHLY;BYMONTHDAY=3,11,22", "en", "Every month on the 3rd, 11th and 22nd day."),
        ("FREQ=YEARLY;BYMONTH=3;BYDAY=2MO", "de", "Jedes Jahr im März am 2. Montag. Nächstes Mal: Montag, 8. März"),
        ("FREQ=MONTHLY;BYMONTHDAY=1,15", "fr", "Chaque mois, le 1er et 15e jour."),
        ("FREQ=DAILY;INTERVAL=5", "ru", "Раз в 5 дней\nВ следующий раз: пятница, 15 января 2027"),
        ("FREQ=MONTHLY;INTERVAL=2;BYDAY=-1SU;COUNT=2", "en", "Every 2 months on the last Sunday, until 28 March 2027."),
    ],
)
def test_a_schedule_is_put_into_words(repeat, language, words):
    assert schedule_wording.describe_timing(plan("2027-01-15T17:00", repeat), Translator(language)).startswith(words)


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ("20m tea", {"at": "PT20M", "text": "tea"}),
        ("me in 2 hours to call Ada", {"at": "PT2H", "text": "call Ada"}),
        ("10分钟后提醒我关火", {"at": "PT10M", "text": "关火"}),
        ("in 2 hours", {"at": "PT2H", "text": ""}),
        ("in 1 hour and a half, tea", None),
        ("1 hour 30 minutes tea", None),
        ("10 minutes before noon, tea", None),
        ("5 March, tea", None),
        ("30 min run on Monday", None),
        ("10 minute meditation tonight", None),
    ],
)
def test_only_a_plain_delay_is_read_without_a_model(request_, expected):
    assert parse_delay(request_) == expected


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("tomorrow at 9, call the dentist", True),
        ("Tea in 20 minutes", True),
        ("Erinnere mich morgen an den Zahnarzt", True),
        ("Recuérdame llamar a mamá", True),
        ("Напомни мне завтра про врача", True),
        ("明日リマインドして", True),
        ("Who holds the record at 100 metres?", False),
        ("Wer baute den Eiffelturm?", False),
        ("Every other Tuesday, the bins", True),
        ("How tall is each of the Petronas Towers?", False),
        ("告诉我谁建了长城", False),
    ],
)
def test_a_message_about_timing_is_told_from_others(message, expected):
    assert timing_cues.mentions_timing(message) == expected


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Remind me on Sunday to water the ferns", True),
        ("At 6 pm remind us about the oven", True),
        ("半小时后提醒我收衣服", True),
        ("Remind me what we said on Monday", False),
        ("Remind me of the capital of Peru", False),
        ("Don't remind me tomorrow", False),
        ("Remind me at 10 instead", False),
        ("明天不用提醒我了", False),
        ("Remind me of the opening hours of the Louvre", False),
        ("Remind me about what we decided on Monday", False),
        ("Remind me at 6 to leave. And who built the Louvre?", False),
    ],
)
def test_a_request_for_a_new_reminder_is_told_from_others(message, expected):
    assert timing_cues.asks_for_reminder(message) == expected


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Remind me everyday at 8", True),
        ("Remind me weekly to sweep", True),
        ("Monday to Friday at 7, the pills", True),
        ("周一到周五七点提醒我", True),
        ("At 4, send the weekly report", False),
        ("At 4, turn off each oven", False),
        ("Tomorrow, book the holidays", False),
        ("明天提醒我给每个人写信", False),
    ],
)
def test_a_rhythm_is_told_from_words_that_only_sound_like_one(message, expected):
    assert timing_cues.mentions_recurrence(message) == expected


@pytest.mark.parametrize(
    ("reply", "repeats", "at", "repeat"),
    [
        ({"time": "19:00"}, False, "2027-01-29T19:00", ""),
        ({"time": "7:05"}, False, "2027-01-30T07:05", ""),
        ({"day": "today", "time": "7:05"}, False, "2027-01-29T07:05", ""),
        ({"day": "day after tomorrow"}, False, "2027-01-31T09:00", ""),
        ({"day": "Friday", "time": "08:00"}, False, "2027-02-05T08:00", ""),
        ({"day": "01-03", "time": "12:00"}, False, "2028-01-03T12:00", ""),
        ({"delay": "P3D", "time": "10:00"}, False, "2027-02-01T10:00", ""),
        ({"delay": "PT1H20M"}, False, "PT1H20M", ""),
        ({"delay": "PT6H"}, True, "PT6H", "FREQ=HOURLY;INTERVAL=6"),
        ({"day": "weekends"}, True, "2027-01-30T09:00", "FREQ=WEEKLY;BYDAY=SA,SU;BYHOUR=9;BYMINUTE=0"),
        ({"day": "29"}, True, "2027-02-28T09:00", "FREQ=MONTHLY;BYMONTHDAY=29;BYHOUR=9;BYMINUTE=0"),
        ({"delay": "P3D", "time": "20:00"}, True, "2027-01-29T20:00", "FREQ=DAILY;INTERVAL=3;BYHOUR=20;BYMINUTE=0"),
        ({"delay": "PT2H", "day": "Monday"}, True, "2027-02-01T01:00", "FREQ=HOURLY;BYDAY=MO;INTERVAL=2"),
        ({"delay": "P2W", "day": "Monday"}, False, "2027-02-08T09:00", ""),
        ({"delay": "P2M", "day": "5"}, False, "2027-03-05T09:00", ""),
        ({"delay": "P3M"}, True, "P3M", "FREQ=MONTHLY;INTERVAL=3"),
        ({"time": "half past nine"}, False, "", ""),
        ({}, True, "", ""),
    ],
)
def test_code_counts_the_days_that_a_small_model_names(reply, repeats, at, repeat):
    zone = ZoneInfo("Asia/Kathmandu")
    friday = datetime(2027, 1, 29, 16, 40, 12, tzinfo=zone).timestamp()
    assert small_models.compute_timing(reply, repeats, zone, friday) == (at, repeat)


@pytest.mark.parametrize(
    ("at", "expected"), [("2027-01-20T09:00", True), ("2027-01-20T11:00", False), ("2027-01-21T09:00", False)]
)
def test_an_hour_that_only_this_machines_clock_has_passed_is_read_again(at, expected):
    turn = SimpleNamespace(asked_at=instant("2027-01-13T10:00", "Europe/Berlin"))
    assert depends_on_clock(plan(at), turn, "America/New_York") == expected
