"""Jobs: when they run, and what commands, deploys, takeovers and the clock do to that."""
import os
import time
from datetime import datetime, timezone

import pytest

from harness import http_get, proc_status, wait_for


class Clock:
    """The wall clock of a supervisor that is started with `env`."""

    def __init__(self, lc, now):
        self.link = lc.dir / "step"
        self.env = {"LD_PRELOAD": lc.program("clock-step.so"), "CLOCK_STEP": self.link, "TZ": "UTC"}
        self.set(now)

    def set(self, now):
        new = self.link.with_suffix(".new")
        new.symlink_to(str(int(seconds(now) - time.time())))
        new.rename(self.link)


def seconds(date):
    parsed = datetime.fromisoformat(date)
    return parsed.replace(tzinfo=parsed.tzinfo or timezone.utc).timestamp()


def wait_next_run(sup, name, date):
    """Asking wakes the supervisor, as the kernel would if its clock had really been set."""
    return sup.wait_until(name, lambda job: job["state"] == "scheduled"
                          and job["next_run"] and seconds(job["next_run"]) == seconds(date))


def runs(lc, name="job"):
    return lc.journal.count(f"{name} start")


def test_a_job_runs_at_its_times_and_not_at_start_up(lc):
    http = lc.port()
    sup = lc.start(f"""
        [supervisor]
        http = 127.0.0.1:{http}
        [service yearly]
        command = puppet -o
        schedule = 0 0 29 2 *
        [service job]
        command = puppet -o
        schedule = every 200ms
        [service failing]
        command = false
        schedule = every 200ms
    """)
    lc.journal.wait("job start", 3)
    job = sup.wait_until("job", lambda job: job["last_result"] == "done")
    assert abs(seconds(job["last_success"]) - time.time()) < 60
    assert sup.wait_until("failing", lambda job: job["last_result"] == "failed")["next_run"]
    yearly = sup.instance("yearly")
    assert (yearly["state"], yearly["last_result"], runs(lc, "yearly")) == ("scheduled", None, 0)
    metrics = http_get(http, "/metrics")[1]
    assert 'lastcall_last_success_timestamp_seconds{service="job"} 1' in metrics
    assert 'lastcall_last_success_timestamp_seconds{service="failing"} 1' not in metrics
    assert http_get(http, "/ready")[0] == 200


def test_a_fixed_time_in_a_zone_runs_when_it_comes(lc):
    clock = Clock(lc, "2030-03-10T06:59:00")
    sup = lc.start("""
        [service job]
        command = sh -c 'echo "zone ${TZ}"; exec puppet -o'
        schedule = 30 2 * * *
        timezone = America/New_York
    """, env=clock.env)
    wait_next_run(sup, "job", "2030-03-10T03:00-04:00")
    clock.set("2030-03-10T06:59:58")
    wait_next_run(sup, "job", "2030-03-11T02:30-04:00")
    assert runs(lc) == 1
    sup.wait_output("zone UTC")


def test_a_run_that_is_still_going_makes_the_next_one_skip(lc):
    sup = lc.start(f"""
        [service job]
        command = puppet -o -g {lc.dir}/go
        schedule = every 100ms
    """)
    sup.wait_output("skipping a run", 2)
    assert runs(lc) == 1
    lc.write("go", "")
    lc.journal.wait("job start", 2)


def test_start_runs_it_now_and_terminate_turns_the_schedule_off(lc):
    clock = Clock(lc, "2030-01-01T12:00")
    sup = lc.start(f"""
        [service job]
        command = puppet -o -g {lc.dir}/go
        schedule = @daily
        [service off]
        command = puppet -o
        schedule = @daily
        autostart = no
        [service witness]
        command = puppet -o
        schedule = @daily
    """, env=clock.env)
    sup.cli("start", "--no-wait", "job")
    lc.journal.wait("job start")
    sup.cli("terminate", "--grace", "100ms", "job", code=None)
    lc.write("go", "")
    sup.cli("reexec")
    clock.set("2030-01-02T12:00")
    wait_next_run(sup, "witness", "2030-01-03T00:00")
    for name in ("job", "off"):
        assert sup.instance(name)["next_run"] is None
    assert (runs(lc), runs(lc, "off"), runs(lc, "witness")) == (1, 0, 1)
    sup.cli("start", "job")
    wait_next_run(sup, "job", "2030-01-03T00:00")
    assert runs(lc) == 2


def test_a_timeout_stops_a_run_gracefully_as_a_failure(lc):
    sup = lc.start("""
        [service job]
        command = puppet
        schedule = @yearly
        timeout = 1s
    """)
    sup.cli("start", "job", code=1)
    assert lc.journal.events() == ["job start", "job TERM", "job exit"]
    job = sup.wait_state("job", "scheduled")
    assert job["last_result"] == "failed" and job["next_run"]


def test_a_deploy_does_not_run_it_and_its_next_run_uses_the_new_release(lc):
    for release in ("one", "two"):
        lc.script(f"{release}/job", f"echo {release} >> {lc.dir}/ran")
    (lc.dir / "current").symlink_to("one")
    clock = Clock(lc, "2030-01-01T12:00")
    sup = lc.start("""
        [service job]
        command = ./job
        directory = current
        schedule = @daily
    """, env=clock.env)
    sup.cli("start", "job")
    lc.run("ln", "-sfn", "two", "current")
    sup.cli("upgrade", "--all")
    wait_next_run(sup, "job", "2030-01-02T00:00")
    clock.set("2030-01-02T00:01")
    wait_next_run(sup, "job", "2030-01-03T00:00")
    assert (lc.dir / "ran").read_text() == "one\ntwo\n"


@pytest.mark.parametrize("how", ["reload", "reexec", "takeover"])
def test_a_changed_schedule_applies_and_an_unchanged_one_keeps_its_time(lc, how):
    config = """
        [service job]
        command = puppet -o
        schedule = 0 {} * * *
        [service kept]
        command = puppet -o
        schedule = every 1d
    """
    sup = lc.start(config.format(20), env=Clock(lc, "2030-01-01T12:00").env)
    kept = sup.instance("kept")["next_run"]
    for hours, first in (("15,20", 15), ("22", 22)):
        sup.write_config(config.format(hours))
        if how == "takeover":
            sup.crash()
            sup.start()
        else:
            sup.cli(how)
            sup.cli("reload")
        wait_next_run(sup, "job", f"2030-01-01T{first}:00")
    assert sup.instance("kept")["next_run"] == kept
    sup.write_config("[service kept]\ncommand = puppet -o\nschedule = every 100ms\n")
    sup.cli("reload")
    lc.journal.wait("kept start", 2)
    assert runs(lc) == 0


def test_a_takeover_neither_repeats_nor_loses_a_run(lc):
    clock = Clock(lc, "2030-01-01T02:29")
    sup = lc.start(f"""
        [service job]
        command = puppet -o -g {lc.dir}/go
        schedule = 30 2 * * *
    """, env=clock.env)
    clock.set("2030-01-01T02:30:01")
    sup.wait_until("job", lambda job: runs(lc) == 1)
    sup.crash()
    sup.start()
    lc.write("go", "")
    wait_next_run(sup, "job", "2030-01-02T02:30")
    sup.crash()
    sup.start()
    wait_next_run(sup, "job", "2030-01-02T02:30")
    assert runs(lc) == 1

    sup.crash()
    clock.set("2030-01-05T09:00")
    sup.start()
    wait_next_run(sup, "job", "2030-01-06T02:30")
    assert runs(lc) == 2


def test_a_stepped_clock_causes_no_burst(lc):
    clock = Clock(lc, "2030-01-01T00:10")
    sup = lc.start("""
        [defaults]
        command = puppet -o
        [service fixed]
        schedule = 30 2 * * *
        [service hourly]
        schedule = @hourly
        [service interval]
        schedule = every 1h
    """, env=clock.env)

    def step(now, fixed, hourly):
        clock.set(now)
        wait_next_run(sup, "fixed", fixed)
        wait_next_run(sup, "hourly", hourly)
        sup.wait_until("interval", lambda job: job["state"] == "scheduled"
                       and 3590 < seconds(job["next_run"]) - seconds(now) < 3700)
        return [runs(lc, name) for name in ("fixed", "hourly", "interval")]

    assert step("2030-01-09T03:10", "2030-01-10T02:30", "2030-01-09T04:00") == [1, 1, 1]
    # Back by a little, over a time that has had its run; and then by much.
    assert step("2030-01-09T02:10", "2030-01-10T02:30", "2030-01-09T03:00") == [1, 1, 1]
    assert step("1970-01-02T00:10", "1970-01-02T02:30", "1970-01-02T01:00") == [1, 1, 1]
    # As when a machine with no battery learns the time.
    assert step("2030-01-09T03:10", "2030-01-10T02:30", "2030-01-09T04:00") == [1, 1, 1]


def test_nothing_wakes_the_supervisor_between_runs(lc):
    sup = lc.start("""
        [service job]
        command = puppet -o
        schedule = 0 0 29 2 *
        [service old]
        command = idle
        recycle_age = 1d
        on_failure = true
    """)
    sup.wait_ready("old")

    def switches():
        return [proc_status(task)["voluntary_ctxt_switches"]
                for task in os.listdir(f"/proc/{sup.pid}/task")]

    def sleeps_on():
        before = switches()
        time.sleep(2.5)
        return switches() == before

    wait_for(sleeps_on, "a supervisor that stays asleep", timeout=15)
