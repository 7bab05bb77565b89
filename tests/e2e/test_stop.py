"""The five steps, their one deadline, and the order in which services stop."""
import signal
import socket
import time

import pytest

from harness import TIMEOUT_S, alive, http_get, read_when_written, refuses, wait_for

# Long enough that a test which waits for it fails.
NEVER = "1h"
SHOW_HOOK = "sh -c 'echo $MAINPID $LASTCALL_REASON $LASTCALL_GRACE $LASTCALL_GRACE_MS $MINE > hook'"


def start_web(lc, command, *settings):
    """Returns the supervisor and the pid of a puppet named web."""
    sup = lc.start("\n".join(["[service web]", f"command = {command}", *settings, ""]))
    sup.wait_ready("web")
    return sup, lc.journal.wait("web start").pid


def told_grace_ms(lc, name="hook"):
    return int(read_when_written(lc.dir / name).split()[3])


def test_the_five_steps_in_order(lc):
    port = lc.port()
    sup = lc.start(f"""
        [service web]
        command = sh -c 'puppet -n worker & exec http-server'
        listen = 127.0.0.1:{port}
        on_shutdown = puppet -o -n hook -g saved
        grace = {NEVER}
    """)
    server = sup.wait_ready("web")["pid"]
    lc.journal.wait("worker start")
    with socket.create_connection(("127.0.0.1", port), TIMEOUT_S) as client:
        client.sendall(b"GET / HTTP/1.1\r\n")
        sup.cli("terminate", "web", "--no-wait")
        wait_for(lambda: refuses(port), "step 1")
        assert sup.instance("web")["state"] == "draining"
        assert lc.journal.events() == ["worker start"]
        client.sendall(b"\r\n")
        assert client.makefile("rb").read().startswith(b"HTTP/1.1 200")
    lc.journal.wait("hook start")
    assert alive(server) and sup.instance("web")["state"] == "stopping"
    lc.write("saved", "")
    sup.cli("wait", "web")
    assert lc.journal.events("start", "TERM", "exit")[1:] == \
        ["hook start", "hook exit", "worker TERM", "worker exit"]
    assert not alive(server)


def test_drain_timeout_ends_the_wait_for_a_connection(lc):
    port = lc.port()
    sup = lc.start(f"""
        [service web]
        command = http-server
        listen = 127.0.0.1:{port}
        drain_timeout = 400ms
        grace = {NEVER}
    """)
    sup.wait_ready("web")
    with socket.create_connection(("127.0.0.1", port)):
        began = time.monotonic()
        sup.cli("terminate", "web")
        assert time.monotonic() - began >= 0.4


def test_connections_are_accepted_during_drain_delay(lc):
    port = lc.port()
    sup = lc.start(f"""
        [service web]
        command = http-server
        listen = 127.0.0.1:{port}
        drain_delay = 10m
        grace = {NEVER}
    """)
    sup.wait_ready("web")
    sup.cli("terminate", "web", "--no-wait")
    sup.cli("status", "web", code=3)
    assert http_get(port)[0] == 200
    # The shorter grace shrinks the delay with it.
    sup.cli("terminate", "web", "--grace", "3s")
    assert refuses(port)


def test_drain_signal_follows_the_delay_and_the_exit_ends_the_drain(lc):
    sup, _ = start_web(lc, f"puppet -e {signal.SIGQUIT:d} -l 100", "drain_signal = QUIT",
                       "drain_delay = 300ms", f"grace = {NEVER}")
    began = time.monotonic()
    sup.cli("terminate", "web")
    assert lc.journal.events() == ["web start", "web QUIT", "web exit"]
    assert lc.journal.wait("web QUIT").time - began >= 0.3


def test_an_unheeded_drain_signal_is_followed_by_the_hook_and_the_stop_signal(lc):
    sup, _ = start_web(lc, f"puppet -e {signal.SIGINT:d}", "drain_signal = USR1",
                       "drain_timeout = 300ms", "stop_signal = INT",
                       "on_shutdown = puppet -o -n hook")
    began = time.monotonic()
    sup.cli("terminate", "web")
    assert lc.journal.events()[1:] == ["web USR1", "hook start", "hook exit", "web INT", "web exit"]
    assert lc.journal.wait("hook start").time - began >= 0.3


def test_a_suspended_service_is_woken_to_stop(lc):
    sup, _ = start_web(lc, "puppet", f"grace = {NEVER}")
    sup.cli("signal", "STOP", "web")
    sup.cli("terminate", "web")
    assert lc.journal.count("web exit") == 1


@pytest.mark.parametrize("request_, reason, grace_s", [
    (["terminate", "web"], "terminate", 600),
    (["terminate", "web", "--grace", "90"], "terminate", 90),
    (["stop", "web", "--grace", "20m"], "terminate", 1200), (["restart", "web"], "restart", 600),
    (["upgrade", "web"], "upgrade", 600), (["shutdown", "--grace", "90"], "shutdown", 90),
    (signal.SIGTERM, "shutdown", 600), (signal.SIGINT, "shutdown", 600),
    (signal.SIGQUIT, "shutdown", 600)])
def test_the_hook_is_told_why_and_how_long(lc, request_, reason, grace_s):
    sup, pid = start_web(lc, "puppet", "grace = 10m", "env = MINE=yes",
                         f"on_shutdown = {SHOW_HOOK}")
    began = time.monotonic()
    if isinstance(request_, list):
        sup.cli(*request_)
    else:
        sup.signal(request_)
    main, why, seconds, milliseconds, mine = read_when_written(lc.dir / "hook").split()
    assert (int(main), why, mine) == (pid, reason, "yes")
    assert grace_s - (time.monotonic() - began) - 0.001 <= int(milliseconds) / 1000 <= grace_s
    assert int(seconds) == (int(milliseconds) + 100) // 1000


@pytest.mark.parametrize("hook", ["sh -c 'exit 3'", "./missing"])
def test_a_failed_hook_is_logged_and_the_stop_goes_on(lc, hook):
    sup, _ = start_web(lc, "puppet", f"on_shutdown = {hook}", f"grace = {NEVER}")
    shown_at_start = len(sup.output())
    sup.cli("terminate", "web")
    assert lc.journal.count("web exit") == 1
    wait_for(lambda: any(word in sup.output()[shown_at_start:] for word in ("hook", "on_shutdown")))


def test_no_hook_runs_for_a_service_that_has_crashed(lc):
    sup, _ = start_web(lc, "puppet", "on_shutdown = puppet -o -n hook")
    sup.cli("signal", "KILL", "web")
    lc.journal.wait("web start", 2)
    assert lc.journal.count("hook start") == 0


def test_a_service_that_ignores_term_is_killed_at_the_deadline_and_not_before(lc):
    sup, pid = start_web(lc, "puppet -e 0", "grace = 500ms")
    began = time.monotonic()
    caller = sup.cli_background("terminate", "web")
    while alive(pid):
        assert time.monotonic() - began < TIMEOUT_S
        time.sleep(0.001)
    assert time.monotonic() - began >= 0.5
    assert caller.wait(TIMEOUT_S) == 124
    entry = sup.instance("web")
    assert (entry["state"], entry["last_exit"]["killed"]) == ("stopped", True)


@pytest.mark.parametrize("deaf_first", [True, False])
def test_hundreds_stop_at_once_beside_one_that_does_not(lc, deaf_first):
    sections = [f"[service deaf]\ncommand = puppet -e 0\ngrace = {NEVER}\n",
                f"[service many]\ncommand = sleep 1000\ninstances = 300\ngrace = {NEVER}\n"]
    sup = lc.start("".join(sections if deaf_first else reversed(sections)))
    deaf = lc.journal.wait("deaf start").pid
    sup.cli("wait", "many", "--for", "ready")
    sup.cli("terminate", "--all", "--no-wait")
    sup.cli("wait", "many")
    assert alive(deaf)
    assert sup.instance("deaf")["state"] == "stopping"
    sup.cli("kill", "deaf")
    wait_for(lambda: sup.output().count("stopped: was ended by SIGTERM") == 300)


def test_thousands_of_launches_that_fail_at_once_do_not_hold_up_a_stop(lc):
    sup = lc.start("[service bad]\ncommand = idle\nenv_file = missing\ninstances = 2000\n"
                   "restart_max_delay = 1ms\n[service web]\ncommand = idle\n")
    sup.wait_ready("web")
    sup.cli("terminate", "web")
    sup.cli("terminate", "bad")


def test_an_overrunning_hook_shares_the_one_deadline(lc):
    sup, pid = start_web(lc, "puppet -e 0", "on_shutdown = puppet -n hook -e 0", "grace = 2s")
    began = time.monotonic()
    sup.cli("terminate", "web", code=124)
    assert 2 <= time.monotonic() - began < 2 * 2
    assert not alive(pid) and not alive(lc.journal.wait("hook start").pid)


def test_a_later_request_brings_the_deadline_closer_but_never_pushes_it_back(lc):
    sup, _ = start_web(lc, "puppet -e 0", f"grace = {NEVER}", "on_shutdown = puppet -o -n hook")
    first = sup.cli_background("terminate", "web")
    lc.journal.wait("web TERM")
    sup.cli("terminate", "web", "--grace", "1s", "--no-wait")
    sup.cli("terminate", "web", "--grace", NEVER, "--no-wait")
    assert first.wait(TIMEOUT_S) == 124
    assert (lc.journal.count("hook start"), lc.journal.count("web TERM")) == (1, 1)


def test_kill_is_synchronous_and_takes_no_other_step(lc):
    sup, pid = start_web(lc, "sh -c 'setsid puppet -n worker & exec puppet'",
                         "on_shutdown = puppet -o -n hook", f"grace = {NEVER}")
    worker = lc.journal.wait("worker start").pid
    sup.cli("kill", "web")
    assert not alive(pid) and not alive(worker)
    assert sorted(lc.journal.events()) == ["web start", "worker start"]
    assert sup.instance("web")["state"] == "stopped"


def test_kill_cuts_a_graceful_stop_short(lc):
    sup, pid = start_web(lc, "puppet", "on_shutdown = puppet -n hook -e 0", f"grace = {NEVER}")
    sup.cli("terminate", "web", "--no-wait")
    hook = lc.journal.wait("hook start").pid
    sup.cli("kill", "web")
    assert not alive(pid) and not alive(hook)


def test_no_wait_and_wait_are_the_asynchronous_cancel(lc):
    sup, pid = start_web(lc, "puppet -g go", f"grace = {NEVER}")
    sup.cli("terminate", "--no-wait", "web")
    sup.cli("wait", "web", "--timeout", "200ms", code=3)
    assert sup.instance("web")["state"] == "stopping"
    lc.write("go", "")
    sup.cli("wait", "web")
    assert not alive(pid)


def test_wait_tells_of_a_kill_at_the_deadline(lc):
    sup, _ = start_web(lc, "puppet -e 0", "grace = 300ms")
    sup.cli("terminate", "--no-wait", "web")
    sup.cli("wait", "web", code=124)


def test_a_slow_stop_holds_up_no_other_command(lc):
    sup, _ = start_web(lc, "puppet -g go", f"grace = {NEVER}", "[service other]", "command = idle")
    slow = sup.cli_background("terminate", "web")
    lc.journal.wait("web TERM")
    for command in ("restart", "terminate", "start", "kill"):
        sup.cli(command, "other")
    assert slow.poll() is None
    lc.write("go", "")
    assert slow.wait(TIMEOUT_S) == 0


@pytest.mark.parametrize("step_s", [86400, -86400])
def test_a_step_of_the_wall_clock_moves_no_timer(lc, step_s):
    clock = {"LD_PRELOAD": lc.program("clock-step.so"), "CLOCK_STEP": lc.dir / "step"}
    sup = lc.start(f"""
        [service web]
        command = puppet -e 0
        grace = 2s
        [service failing]
        command = false
        restart_delay = {NEVER}
        restart_max_delay = {NEVER}
        [service steady]
        command = idle
    """, env=clock)
    lc.journal.wait("web start")
    sup.wait_state("failing", "backoff")
    generation = sup.instance("failing")["generation"]
    began = time.monotonic()
    sup.cli("terminate", "web", "--no-wait")
    (lc.dir / "step").symlink_to(str(step_s))
    assert abs(int(lc.run("date", "+%s", env=clock).stdout) - time.time() - step_s) < TIMEOUT_S
    assert 0 <= sup.instance("steady")["uptime"] < TIMEOUT_S
    sup.cli("wait", "web", code=124)
    assert time.monotonic() - began >= 2
    assert sup.instance("failing")["generation"] == generation
