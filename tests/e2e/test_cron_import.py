"""Importing a crontab, and the timer beside a unit."""
import json
import random
import re
from datetime import datetime, timezone

import pytest

from harness import needs_program, needs_root


def imported(lc, name, text, *options):
    """The new config's path, and the notes."""
    result = lc.cli("import", lc.write(name, text), *options)
    return lc.write("imported.ini", result.stdout.encode()), result.stderr


def services(lc, config):
    report = json.loads(lc.cli("check", "--json", "--show-env", config).stdout)
    return {service["name"]: service for service in report["services"]}


def test_a_crontab_runs_as_it_does_under_cron(lc):
    home = lc.write("my home/.profile", "").parent
    config, notes = imported(lc, "mine", rf"""
        # Settings
        HOME={home}
        GREETING = " it's $HOME "
        MAILTO=ops@example.com

        # Says hello.
        0 5 1 1 *  printenv GREETING > greeting; date -ud @0 +\%Y >> greeting # a comment
        GREETING=later
        SHELL=/bin/bash
        @yearly cat > input%first $GREETING "line"%%it's 100\%
        0 5 1 1 * printenv GREETING > >(tee later) && until [ -s later ]; do :; done
        0 0 31 2 * never
    """)
    assert "mine:4: MAILTO" in notes and "mine:12: 0 0 31 2 *: left out" in notes
    assert len(notes.splitlines()) == 2
    assert "# Says hello.\n[service printenv]\nschedule = 0 5 1 1 *\n" in config.read_text()
    assert list(services(lc, config)) == ["printenv", "cat", "printenv-11"]
    sup = lc.launch("-c", config)
    sup.cli("start", "printenv", "cat", "printenv-11")
    assert (home / "greeting").read_text() == " it's $HOME \n1970\n"
    assert (home / "input").read_text() == "first $GREETING \"line\"\n\nit's 100%\n"
    assert (home / "later").read_text() == "later\n"


def test_entries_keep_their_times_and_get_their_programs_names(lc):
    config, _ = imported(lc, "mine", b"CRON_TZ=Asia/Tokyo\r\n"
                         b"*/90\t*  * * * cd /srv && nice -n 5 php artisan.php go\r\n"
                         b"@reboot /usr/bin/warm --all\r\n"
                         b"1 2 * Jan Mon test -x /opt/a || ( /opt/rotate.sh )")
    found = services(lc, config)
    assert list(found) == ["artisan", "warm", "rotate"]
    assert all(run.endswith(":00:00+09:00") for run in found["artisan"]["next_runs"])
    assert found["warm"]["argv"] == ["/usr/bin/warm", "--all"] and "next_runs" not in found["warm"]
    assert re.fullmatch(r"\d+-01-\d\dT02:01:00\+09:00", found["rotate"]["next_runs"][0])


@needs_root
@pytest.mark.parametrize("name, options, noted", [
    ("cron.d/app", [], False), ("copy", ["--from", "system-crontab"], False), ("copy", [], True)])
def test_a_system_crontab_names_users(lc, name, options, noted):
    config, notes = imported(lc, name, "1 * * * * root id\n2 * * * * nobody whoami\n", *options)
    found = services(lc, config)
    assert [(job["user"], job["directory"]) for job in found.values()] == [
        ("root", "/root"), ("nobody", "/")]
    assert ("root is taken for a user" in notes) == noted


def test_a_command_that_is_also_a_user_stays_a_command(lc):
    config, _ = imported(lc, "mine", "1 * * * * sync /data\n")
    [job] = services(lc, config).values()
    assert job["user"] is None and job["argv"] == ["/bin/sh", "-c", "sync /data"]


@pytest.mark.parametrize("line, words", [
    ("61 * * * * true", "not a valid minute"), ("* * * * *", "five time fields and a command"),
    ("@often true", "is not @hourly"), ("* * * * * %input", "no command")])
def test_a_faulty_crontab_is_refused_by_its_line(lc, line, words):
    faults = lc.cli("import", lc.write("mine", f"@daily true\n{line}\n"), code=2).stderr
    assert "mine:2:" in faults and words in faults


def import_timer(lc, timer, service="Type=oneshot"):
    lc.write("report.timer", f"[Timer]\n{timer}\n[Install]\nWantedBy=timers.target\n")
    return imported(lc, "report.service", f"[Service]\n{service}\nExecStart=/bin/true\n")


def random_event(rng):
    def values(low, high):
        first, last = sorted(rng.sample(range(low, high + 1), 2))
        return rng.choice(["*", f"{first:02}", f"{first},{last}", f"{first:02}..{last:02}",
                           f"{first}/{last - first}"])

    date = rng.choice(["Mon..Fri", "Sat,Sun", "Tuesday", "Fri..Sun *-*-01..07",
                       f"*-{values(1, 12)}-{values(1, 28)}", f"{values(1, 12)}-{values(1, 28)}"])
    return f"{date} {values(0, 23)}:{values(0, 59)}{rng.choice(['', ':00'])}"


@needs_program("systemd-analyze")
def test_calendar_events_agree_with_systemd(lc):
    rng = random.Random(1)
    events = ["minutely", "hourly", "daily", "weekly", "monthly", "quarterly", "semiannually",
              "yearly", "*:0/15", "Mon", "12-25", "Mon, 6:30"]
    for event in events + [random_event(rng) for _ in range(40)]:
        config, notes = import_timer(lc, f"OnCalendar={event} UTC")
        assert notes == "", event
        first, *later = map(datetime.fromisoformat, services(lc, config)["report"]["next_runs"])
        theirs = lc.run("systemd-analyze", "calendar", "--iterations=2", f"{event} UTC",
                        f"--base-time=@{int(first.timestamp())}", env={"TZ": "UTC"}).stdout
        dates = re.findall(r"(?:elapse|#2): \w+ (\S+ \S+) UTC", theirs)
        assert later == [datetime.fromisoformat(date).replace(tzinfo=timezone.utc)
                         for date in dates], event


@pytest.mark.parametrize("timer, line, note", [
    ("OnCalendar=*-*-* 06:00\nOnCalendar=*-*-* 18:00", "schedule = 0 6,18 * * *", ""),
    ("OnCalendar=daily\nOnCalendar=\nOnCalendar=hourly", "schedule = 0 * * * *", ""),
    ("OnCalendar=6:00\nOnCalendar=Sun 7:30", "schedule = 0 6 * * *", "one schedule"),
    ("OnCalendar=2:00 Europe/Paris", "timezone = Europe/Paris", ""),
    ("OnCalendar=*:*:0/15", "schedule = every 15s", ""),
    ("OnCalendar=3:10:30", "schedule = 10 3 * * *", "start of that minute"),
    ("OnBootSec=1min\nOnUnitActiveSec=90min", "schedule = every 1h30m", "not run at start-up"),
    ("OnCalendar=*-02~03", "autostart = no", "cannot name these times"),
    ("OnCalendar=2031-01-01", "autostart = no", "cannot name these times"),
    ("OnCalendar=Mon *-*-08..14", "autostart = no", "cannot name these times"),
])
def test_a_timer_becomes_a_schedule_or_a_note(lc, timer, line, note):
    config, notes = import_timer(lc, timer)
    assert line in config.read_text().splitlines()
    assert note in notes and bool(note) == bool(notes)
    lc.cli("check", config)


def test_a_timer_makes_any_service_a_job_and_may_be_named_itself(lc):
    config, _ = import_timer(lc, "OnCalendar=daily", "Restart=always\nTimeoutStartSec=10min")
    assert len(services(lc, config)["report"]["next_runs"]) == 3
    by_timer = lc.write("by-timer.ini", lc.cli("import", lc.dir / "report.timer").stdout.encode())
    assert services(lc, by_timer) == services(lc, config)
