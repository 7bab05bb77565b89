"""The times that `check` gives for a schedule, against croniter and against Python's time zones."""
import calendar
import contextlib
import json
import random
import re
import time
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from croniter import CroniterBadDateError, croniter

from harness import SANITIZED, scale

MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
WEEKDAYS = "sun mon tue wed thu fri sat".split()
FIELDS = [(0, 59, []), (0, 23, []), (1, 31, []), (1, 12, MONTHS), (0, 6, WEEKDAYS)]
MINUTE = timedelta(minutes=1)


def next_runs(lc, now, schedules, zone=None, env=None):
    """The next three runs of each schedule, if the minute that starts at `now` has just begun."""
    step = lc.dir / "step"
    step.unlink(missing_ok=True)
    config = lc.write("jobs.ini", f"[defaults]\ncommand = true\ntimezone = {zone or 'local'}\n"
                      + "".join(f"[service j{i}]\nschedule = {schedule}\n"
                                for i, schedule in enumerate(schedules)))
    step.symlink_to(str(int(now.timestamp() - time.time()) + 2))
    clock = {"LD_PRELOAD": lc.program("clock-step.so"), "CLOCK_STEP": step, **(env or {})}
    report = json.loads(lc.cli("check", "--json", config, env=clock).stdout)
    return [service["next_runs"] for service in report["services"]]


def random_field(rng, low, high, names):
    def value(number):
        return names[number - low] if names and rng.random() < 0.3 else str(number)

    def item():
        first, last = sorted(rng.sample(range(low, high + 1), 2))
        step = rng.randint(1, high - low)
        return rng.choice([value(first), value(last), f"{value(first)}-{value(last)}",
                           f"{first}-{last}/{step}", f"{first}/{step}"])

    return rng.choice(["*", "*", f"*/{rng.randint(1, high - low)}", item(), item(),
                       ",".join(item() for _ in range(rng.randint(2, 4)))])


def values_of(fields):
    """croniter's reading of each field, as a set."""
    return [set(range(low, high + 1)) if values == ["*"] else set(values)
            for values, (low, high, _) in zip(croniter.expand(" ".join(fields))[0], FIELDS)]


def random_schedule(rng):
    while True:
        fields = [random_field(rng, *field) for field in FIELDS]
        _, _, days, months, _ = values_of(fields)
        if any(min(days) <= calendar.monthrange(2000, month)[1] for month in months):
            return fields


def croniter_runs(fields, now):
    """cron wants either day to match if neither field starts with `*`, and else both.

    croniter asks instead whether neither has every value, so it is told which rule applies. On its
    way from February to a 30th or 31st it misses the first days of March, so those go separately.
    """
    def runs(day, weekday):
        days = values_of(["*", "*", day, "*", "*"])[2]
        parts = [days] if day == "*" else [days - {29, 30, 31}, *({d} for d in days if d > 28)]
        found = set()
        for part in filter(None, parts):
            text = " ".join([*fields[:2], ",".join(map(str, part)), fields[3], weekday])
            times = croniter(text, now, day_or=False, max_years_between_matches=50)
            with contextlib.suppress(CroniterBadDateError):
                for _ in range(3):
                    found.add(times.get_next(datetime))
        return found

    day, weekday = fields[2], fields[4]
    both = day.startswith("*") or weekday.startswith("*")
    found = runs(day, weekday) if both else runs(day, "*") | runs("*", weekday)
    return [run.isoformat() + "+00:00" for run in sorted(found)[:3]]


@pytest.mark.parametrize("seed", range(4))
def test_seeded_schedules_agree_with_croniter(lc, seed):
    rng = random.Random(seed)
    for _ in range(2 if SANITIZED else 10):
        now = datetime(2024, 1, 1) + rng.randrange(12 * 366 * 24 * 60) * MINUTE
        schedules = [random_schedule(rng) for _ in range(250)]
        found = next_runs(lc, now.replace(tzinfo=timezone.utc), map(" ".join, schedules), "UTC")
        for fields, runs in zip(schedules, found, strict=True):
            assert runs == croniter_runs(fields, now), f"{' '.join(fields)} after {now}"


@pytest.mark.parametrize("zone, now, schedule, runs", [
    # An hour is skipped, and later one is repeated.
    ("America/New_York", "2024-03-09T12:00-05:00", "30 2 * * *",
     "03-10T03:00-04:00 03-11T02:30-04:00 03-12T02:30-04:00"),
    ("America/New_York", "2024-03-09T12:00-05:00", "0,30 2,3 * * *",
     "03-10T03:00-04:00 03-10T03:30-04:00 03-11T02:00-04:00"),
    ("America/New_York", "2024-11-02T12:00-04:00", "30 1 * * *",
     "11-03T01:30-04:00 11-04T01:30-05:00 11-05T01:30-05:00"),
    ("America/New_York", "2024-11-03T00:30-04:00", "@hourly",
     "11-03T01:00-04:00 11-03T01:00-05:00 11-03T02:00-05:00"),
    # Half an hour.
    ("Australia/Lord_Howe", "2024-10-05T12:00+10:30", "15 2 * * *",
     "10-06T02:30+11:00 10-07T02:15+11:00 10-08T02:15+11:00"),
    ("Australia/Lord_Howe", "2024-04-06T12:00+11:00", "45 1 * * *",
     "04-07T01:45+11:00 04-08T01:45+10:30 04-09T01:45+10:30"),
    # At midnight, so that a day has no 00:00.
    ("America/Santiago", "2024-09-07T12:00-04:00", "@daily",
     "09-08T01:00-03:00 09-09T00:00-03:00 09-10T00:00-03:00"),
    ("America/Santiago", "2024-04-06T12:00-03:00", "30 23 * * *",
     "04-06T23:30-03:00 04-07T23:30-04:00 04-08T23:30-04:00"),
])
def test_clock_changes(lc, zone, now, schedule, runs):
    wanted = [f"2024-{run[:11]}:00{run[11:]}" for run in runs.split()]
    assert next_runs(lc, datetime.fromisoformat(now), [schedule], zone) == [wanted]
    assert next_runs(lc, datetime.fromisoformat(now), [schedule], env={"TZ": zone}) == [wanted]


def runs_by_the_minute(fields, shown):
    """Steps through `shown`, the local time of each minute, as a cron daemon does."""
    minutes, hours, *_ = values_of(fields)
    fixed = not fields[0].startswith("*") and not fields[1].startswith("*")
    latest = shown[0].replace(tzinfo=None) - MINUTE
    for local in shown:
        plain = local.replace(tzinfo=None)
        passed = [plain] if not fixed else [
            latest + MINUTE * (i + 1) for i in range((plain - latest) // MINUTE)]
        latest = max(latest, plain)
        if any(each.minute in minutes and each.hour in hours for each in passed):
            yield local


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "America/Santiago"])
def test_seeded_schedules_across_clock_changes(lc, zone):
    rng = random.Random(zone)
    # From 2038 on, a zone's file has a rule in place of a list of changes.
    for year in (2024, 2041):
        halves = [(datetime(year, 1, 1, tzinfo=timezone.utc) + 30 * i * MINUTE)
                  for i in range(365 * 48)]
        offsets = [each.astimezone(ZoneInfo(zone)).utcoffset() for each in halves]
        changes = [at for at, old, new in zip(halves[1:], offsets, offsets[1:]) if old != new]
        assert len(changes) == 2
        for change in changes:
            shown = [(change + i * MINUTE).astimezone(ZoneInfo(zone))
                     for i in range(-180, 4 * 24 * 60)]
            hour = shown[179].hour
            schedules = [[random_field(rng, *FIELDS[0]),
                          rng.choice(["*", f"{hour}", f"{(hour + 1) % 24}", f"{hour},{hour // 2}"]),
                          "*", "*", "*"] for _ in range(scale(12, 100))]
            wanted = [list(runs_by_the_minute(fields, shown)) for fields in schedules]
            for now in (change + i * MINUTE for i in (-100, -45, -10, -1, 0, 10, 45)):
                found = next_runs(lc, now, map(" ".join, schedules), zone)
                for fields, runs, all_runs in zip(schedules, found, wanted, strict=True):
                    later = [run for run in all_runs if run.timestamp() > now.timestamp()]
                    assert runs == [run.isoformat() for run in later[:3]], f"{fields} after {now}"


@pytest.mark.parametrize("written, meant", [
    ("@daily", "0 0 * * *"), ("@MIDNIGHT", "0 0 * * *"), ("@weekly", "0 0 * * sun"),
    ("@monthly", "0 0 1 * *"), ("@annually", "0 0 1 jan *"), ("0 0 * * 7", "0 0 * * 0"),
    ("0 9 * * Sat-Sun", "0 9 * * 0,6"), ("0 9 * March Monday", "0 9 * 3 1"),
    ('"05\t02  *\N{NO-BREAK SPACE}* *"  # at night', "5 2 * * *"), ("*/60 * * * *", "@hourly"),
])
def test_two_ways_to_write_one_schedule(lc, written, meant):
    first, second = next_runs(lc, datetime(2030, 5, 5, tzinfo=timezone.utc), [written, meant])
    assert first == second and len(first) == 3


def test_the_rarest_date(lc):
    [runs] = next_runs(lc, datetime(2061, 1, 1, tzinfo=timezone.utc), ["0 0 29 2 */7"], "UTC")
    assert [run[:10] for run in runs] == ["2088-02-29", "2128-02-29", "2156-02-29"]


def test_check_prints_the_next_three_runs(lc):
    config = lc.write("jobs.ini", "[service tick]\ncommand = true\nschedule = every 1h30m\n")
    before = time.time()
    dates = re.findall(r"\d{4}-\d\d-\d\dT\S+\d", lc.cli("check", config).stdout)
    first, second, third = (datetime.fromisoformat(date).timestamp() for date in dates)
    assert before - 1 <= first - 5400 <= time.time()
    assert second - first == third - second == 5400


@pytest.mark.parametrize("line, words", [
    ("schedule = 0 0 30 2 *", "impossible date"),
    ("schedule = 0 0 31 apr,jun mon", "impossible date"),
    ("schedule = 60 * * * *", '"60" is not a valid minute: the values are 0 to 59'),
    ("schedule = 0 0 0 * *", "1 to 31"),
    ("schedule = 0 0 * * funday", "sun to sat"),
    ("schedule = 0 22-2 * * *", "write 22-23,0-2"),
    ("schedule = */90 * * * *", "every 90m"),
    ("schedule = */0 * * * *", "a step is 1 to 60"),
    ("schedule = 0 0 L * *", '"L" is not a valid day of the month'),
    ("schedule = 0 0 * * 1#2", '"1#2" is not a valid day of the week'),
    ("schedule = 0 0 12 * * *", "6 fields"),
    ("schedule = daily", "@daily"),
    ("schedule = @reboot", "type = oneshot"),
    ("schedule = every 0s", "shortest interval"),
    ("schedule = every tuesday", "not a duration"),
    ("timezone = Mars/Olympus\nschedule = @daily", "not a time zone"),
    ("timezone = America\nschedule = @daily", "not a time zone"),
    ("timezone = ../../../etc/localtime\nschedule = @daily", "not a time zone"),
])
def test_a_fault_names_its_cause(lc, line, words):
    config = lc.write("jobs.ini", f"[service job]\ncommand = true\n{line}\n")
    faults = lc.cli("check", config, code=2).stderr
    assert "jobs.ini:3:" in faults and words in faults
