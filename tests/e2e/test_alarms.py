"""`on_failure`: when it runs, what it is told, and how often."""
import json
import os
import pwd

import pytest

from harness import FULL, alive, needs_root, read_when_written, wait_for

NASTY = """$(touch pwned) `touch pwned`; touch pwned " ' $HOME é"""


@pytest.fixture
def alarm(lc):
    """A command that notes its arguments and variables."""
    lc.write("alarms", "", 0o666)
    return lc.write("alarm", f"""
        #!/usr/bin/python3 -S
        import json, os, sys
        told = {{key.removeprefix("LASTCALL_"): value for key, value in os.environ.items()}}
        with open("{lc.dir}/alarms", "a") as file:
            file.write(json.dumps({{**told, "argv": sys.argv[1:], "uid": os.getuid()}}) + "\\n")
    """, 0o755)


def raised(lc, count=1):
    return [json.loads(line) for line in read_when_written(lc.dir / "alarms", count).splitlines()]


@pytest.mark.parametrize("reason, status, settings", [
    ("crash", "3", "command = sh -c 'echo last words; exit 3'\ntype = oneshot"),
    ("crash", "139", "command = sh -c 'echo last words; kill -SEGV $$'\nrestart = never"),
    ("start", "127", "command = /no/such/program\nrestart = never"),
    ("start", None, "command = idle\nready = notify\nready_timeout = 200ms\nrestart = never"),
    ("health", None, "command = idle\nhealth = exec false\nhealth_interval = 50ms\n"
                     "restart = never"),
    ("timeout", None, "command = idle\ntype = oneshot\ntimeout = 200ms"),
])
def test_each_failure_raises_one_alarm(lc, alarm, reason, status, settings):
    sup = lc.start(f"[service web]\non_failure = {alarm}\nenv = OWN=yes\n{settings}\n")
    sup.wait_state("web", "failed")
    sup.cli("shutdown")
    [told] = raised(lc)
    assert (told["SERVICE"], told["REASON"], told["FAILURES"], told["OWN"]) == (
        "web", reason, "1", "yes")
    assert told["MESSAGE"] in sup.output()
    assert status in (None, told["EXIT_STATUS"])
    assert told["OUTPUT"] == ("last words" if reason == "crash" else "")


def test_a_kill_at_the_deadline_raises_one_and_a_clean_stop_none(lc, alarm):
    sup = lc.start(f"""
        [defaults]
        on_failure = {alarm}
        [service stubborn]
        command = puppet -e 0
        grace = 200ms
        [service polite]
        command = puppet
        [service done]
        command = true
        type = oneshot
    """)
    lc.journal.wait("stubborn start")
    lc.journal.wait("polite start")
    sup.cli("restart", "polite")
    sup.cli("shutdown", code=124)
    assert [(told["SERVICE"], told["REASON"]) for told in raised(lc)] == [("stubborn", "deadline")]


def test_a_reverted_upgrade_raises_one_with_the_new_releases_output(lc, alarm):
    lc.script("web", "exec idle")
    sup = lc.start(f"""
        [service web]
        command = ./web
        overlap = yes
        on_failure = {alarm}
    """)
    sup.wait_ready("web")
    wait_for(lambda: lc.processes("idle"))
    lc.script("web", "echo no such column; exit 1")
    sup.cli("upgrade", "--soak", "30s", "web", code=1)
    sup.cli("shutdown")
    [told] = raised(lc)
    assert (told["REASON"], told["OUTPUT"]) == ("revert", "no such column")


@pytest.mark.parametrize("command", [
    '{} "said: $LASTCALL_OUTPUT"',
    '''sh -c '{} "said: $LASTCALL_OUTPUT"' ''',
    r'sh -ec "{} \"said: $LASTCALL_OUTPUT\""',
])
def test_output_stays_text(lc, alarm, command):
    lc.write("nasty", NASTY + "\n")
    lc.start(f"""
        [service web]
        command = sh -c 'cat nasty; false'
        restart = never
        on_failure = {command.format(alarm)}
    """)
    [told] = raised(lc)
    assert told["argv"] == [f"said: {NASTY}"] and told["OUTPUT"] == NASTY
    assert not (lc.dir / "pwned").exists()


def test_long_or_binary_output_is_cut_to_fit(lc, alarm):
    lc.write("noise", "é".encode() * 100000 + b"\nnul\0the end\n")
    lc.start(f"""
        [service web]
        command = sh -c 'cat noise; false'
        restart = never
        log = web.log
        on_failure = {alarm}
    """)
    output = raised(lc)[0]["OUTPUT"]
    assert output.endswith("the end") and len(os.fsencode(output)) <= 4096


def test_a_crash_loop_raises_a_few_and_a_stuck_alarm_holds_nothing_up(lc):
    sup = lc.start(f"""
        [service web]
        command = false
        restart_delay = 1ms
        restart_max_delay = 1ms
        on_failure = sh -c 'sleep 600 & echo $! >> {lc.dir}/pids; wait'
    """)
    sup.wait_until("web", lambda web: web["restarts"] > 100)
    assert len(read_when_written(lc.dir / "pids", 3).split()) == 3
    sup.cli("shutdown")
    sleepers = (lc.dir / "pids").read_text().split()
    assert "on_failure timed out" in sup.output()
    wait_for(lambda: not any(alive(int(pid)) for pid in sleepers), "the alarm's children to end")


def test_failures_that_are_held_are_told_together_before_the_exit(lc, alarm):
    sup = lc.start(f"""
        [service web]
        command = false
        restart_delay = 1ms
        restart_max_delay = 1ms
        restart_limit = 20
        essential = yes
        restart = always
        on_failure = {alarm}
    """, wait=False)
    assert sup.wait_exit() == 1
    counts = sorted(int(told["FAILURES"]) for told in raised(lc))
    assert counts[:3] == [1, 1, 1] and len(counts) == 4 and sum(counts) >= 20


@pytest.mark.skipif(not FULL, reason="it takes a minute")
def test_a_stuck_alarm_is_killed_and_held_failures_are_told_after_a_minute(lc, alarm):
    sup = lc.start(f"""
        [service web]
        command = false
        restart_max_delay = 1s
        on_failure = sh -c '{alarm}; sleep 600'
    """)
    sup.wait_output("on_failure timed out after 30s", 3)
    assert len(raised(lc)) == 3
    assert int(raised(lc, 4)[3]["FAILURES"]) > 30


def test_many_failures_at_once_take_turns_and_none_is_lost(lc):
    lc.start(f"""
        [defaults]
        command = false
        restart = never
        on_failure = sh -c 'echo $LASTCALL_SERVICE >> {lc.dir}/told'
    """ + "".join(f"\n[service s{i}]" for i in range(50)))
    told = read_when_written(lc.dir / "told", 50).split()
    assert sorted(told) == sorted(f"s{i}" for i in range(50))


@pytest.mark.parametrize("cause", [
    "directory = gone", "env_file = gone\nenv = URL=$HOST", "limit = nofile 1",
    pytest.param("user = no-such-user", marks=needs_root)])
def test_what_keeps_a_service_from_starting_does_not_silence_its_alarm(lc, alarm, cause):
    lc.start(f"[service web]\ncommand = true\nrestart = never\non_failure = {alarm}\n{cause}\n")
    [told] = raised(lc)
    assert told["uid"] == (65534 if "user" in cause else os.getuid())


@needs_root
def test_it_runs_as_the_services_user(lc, alarm):
    lc.start(f"[service web]\ncommand = false\nuser = daemon\non_failure = {alarm}\n")
    assert raised(lc)[0]["uid"] == pwd.getpwnam("daemon").pw_uid


def test_an_alarm_that_fails_is_reported(lc):
    sup = lc.start("""
        [defaults]
        command = false
        restart = never
        [service one]
        on_failure = sh -c 'exit 7'
        [service two]
        on_failure = /no/such/alarm
    """)
    sup.wait_output("one: on_failure exited with")
    sup.wait_output("two: on_failure could not start")


def test_the_wrapper_waits_for_its_alarm_and_keeps_the_status(lc, alarm):
    lc.cli("run", "--on-failure", alarm, "--", "sh", "-c", "exit 5", code=5)
    assert json.loads((lc.dir / "alarms").read_text())["EXIT_STATUS"] == "5"
