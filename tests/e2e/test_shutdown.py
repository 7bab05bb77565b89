"""Stopping several services: their order, shutdown_timeout, and signals to the supervisor."""
import signal
import time

import pytest

from harness import Terminal, alive, read_when_written, wait_for

CHAIN = """
    [defaults]
    command = puppet -l 50
    [service db]
    [service web]
    needs = db
    [service proxy]
    needs = web
    [service report]
    after = db
"""


def start_all(lc, config, *names):
    sup = lc.start(config)
    for name in names:
        lc.journal.wait(f"{name} start")
    return sup


def test_shutdown_goes_in_reverse_order(lc):
    sup = start_all(lc, CHAIN, "db", "web", "proxy", "report")
    sup.cli("shutdown")
    assert lc.processes("puppet") == []
    assert sup.wait_exit() == 0
    when = lc.journal.events().index
    assert when("proxy exit") < when("web TERM") < when("web exit") < when("db TERM")
    assert when("report exit") < when("db TERM")
    assert not sup.socket.exists()


def test_terminate_first_stops_what_needs_it_and_nothing_else(lc):
    sup = start_all(lc, CHAIN, "db", "web", "proxy", "report")
    sup.cli("terminate", "db")
    assert lc.journal.events("TERM", "exit") == \
        ["proxy TERM", "proxy exit", "web TERM", "web exit", "db TERM", "db exit"]
    assert sup.instance("report")["state"] == "ready"


def test_independent_services_stop_side_by_side(lc):
    config = "[defaults]\ncommand = puppet -g go\ngrace = 1h\n[service a]\n[service b]\n"
    sup = start_all(lc, config, "a", "b")
    sup.cli("shutdown", "--no-wait")
    lc.journal.wait("a TERM")
    lc.journal.wait("b TERM")
    lc.write("go", "")
    assert sup.wait_exit() == 0


def test_each_grace_starts_at_its_own_turn(lc):
    sup = start_all(lc, """
        [defaults]
        command = puppet -e 0
        grace = 500ms
        [service db]
        [service web]
        needs = db
    """, "db", "web")
    began = time.monotonic()
    sup.cli("shutdown", code=124)
    assert time.monotonic() - began >= 1
    assert sup.wait_exit() == 124


def test_shutdown_timeout_shrinks_a_chain_in_proportion(lc):
    sup = start_all(lc, """
        [supervisor]
        shutdown_timeout = 4s
        [defaults]
        on_shutdown = sh -c 'echo $LASTCALL_GRACE_MS > $LASTCALL_SERVICE.grace'
        [service db]
        command = puppet
        grace = 1h
        [service web]
        command = puppet -e 0
        needs = db
        grace = 1h
    """, "db", "web")
    sup.signal(signal.SIGTERM)
    assert sup.wait_exit() == 124
    for name in ("web", "db"):
        assert 1000 < int(read_when_written(lc.dir / f"{name}.grace")) <= 2000
    assert lc.journal.events("exit") == ["db exit"]


@pytest.mark.parametrize("stop", ["signal", "terminate"])
def test_services_stop_from_every_state_and_no_timer_brings_them_back(lc, stop):
    sup = start_all(lc, """
        [service starting]
        command = puppet
        ready = delay 1h
        [service waiting]
        command = puppet
        needs = starting
        [service backoff]
        command = puppet -o -x 1
        restart_delay = 300ms
        restart_max_delay = 300ms
        [service slow]
        command = puppet -l 1000
    """, "starting", "slow")
    sup.wait_state("backoff", "backoff")
    if stop == "signal":
        sup.signal(signal.SIGTERM)
        assert sup.wait_exit() == 0
    else:
        sup.cli("terminate", "--all")
        assert [entry["state"] for entry in sup.status()["services"]] == ["stopped"] * 4
    assert lc.journal.count("waiting start") == 0
    assert lc.journal.count("starting exit") == 1
    # `slow` outlasts three restart delays. One launch may have been under way when the stop came.
    stopped = lc.journal.wait("slow TERM").time
    assert sum(entry.time > stopped for entry in lc.journal.entries("backoff start")) <= 1


def test_a_shutdown_is_final(lc):
    sup = start_all(lc, "[service web]\ncommand = puppet -g go\ngrace = 1h\n", "web")
    sup.signal(signal.SIGTERM)
    lc.journal.wait("web TERM")
    sup.write_config("[service web]\ncommand = puppet\n[service new]\ncommand = puppet\n")
    sup.signal(signal.SIGHUP)
    sup.signal(signal.SIGTERM)
    for command in (["start", "web"], ["restart", "web"], ["upgrade", "web"], ["reload"]):
        sup.cli(*command, code=1)
    lc.write("go", "")
    assert sup.wait_exit() == 0
    assert lc.journal.events() == ["web start", "web TERM", "web exit"]


def test_ctrl_c_shuts_down_and_a_second_one_kills(lc):
    lc.write("lastcall.ini", "[service web]\ncommand = puppet -e 0\ngrace = 1h\n")
    terminal = Terminal(lc, lc.lastcall, "-s", lc.dir / "sock", "run")
    pid = lc.journal.wait("web start").pid
    terminal.type("\x03")
    lc.journal.wait("web TERM")
    terminal.type("\x03")
    assert terminal.wait_exit() == 124
    assert not alive(pid)
    assert lc.journal.count("web INT") == 0


def test_losing_the_terminal_shuts_down(lc):
    lc.write("lastcall.ini", "[service web]\ncommand = puppet\n")
    terminal = Terminal(lc, lc.lastcall, "-s", lc.dir / "sock", "run")
    lc.journal.wait("web start")
    terminal.hang_up()
    assert terminal.wait_exit() == 0
    assert lc.journal.events() == ["web start", "web TERM", "web exit"]
    wait_for(lambda: lc.processes() == [], "every process to end")
