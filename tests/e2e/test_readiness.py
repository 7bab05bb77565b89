"""When a service counts as ready, and when it no longer counts as healthy."""
import socket

import pytest

from harness import alive, environment_of, read_when_written, wait_for

AWAIT_GO = "puppet -o -g go -n gate"


def start_db(lc, settings):
    """`db` has these settings, and `web` needs it."""
    return lc.start(f"[service db]\n{settings}\n[service web]\ncommand = puppet\nneeds = db\n")


@pytest.mark.parametrize("ready, announce", [
    ("exec test -e up", "touch up"),
    ("notify", "systemd-notify --ready"),
    ("fd 5", "echo >&5"),
    ("tcp 127.0.0.1:{port}", "PORT={port} exec http-server"),
    ("http http://127.0.0.1:{port}/", "PORT={port} exec http-server")])
def test_dependants_wait_until_it_is_ready(lc, ready, announce):
    settings = f"command = sh -c '{AWAIT_GO}; {announce}; exec idle'\nready = {ready}"
    sup = start_db(lc, settings.format(port=lc.port()))
    lc.journal.wait("gate start")
    sup.cli("wait", "db", "--for", "ready", "--timeout", "300ms", code=3)
    sup.cli("status", "db", code=3)
    assert (sup.instance("db")["state"], sup.instance("web")["state"]) == ("starting", "waiting")
    lc.write("go", "")
    sup.cli("wait", "web", "--for", "ready")
    sup.cli("status", "db")
    assert sup.instance("db")["restarts"] == 0


def test_ready_after_a_delay(lc):
    sup = start_db(lc, "command = idle\nready = delay 500ms")
    assert sup.wait_ready("web", "db")["uptime"] >= 0.5


def test_a_closed_readiness_descriptor_is_not_readiness(lc):
    sup = start_db(lc, "command = sh -c 'exec puppet 5>&-'\nready = fd 5")
    lc.journal.wait("db start")
    sup.cli("wait", "db", "--for", "ready", "--timeout", "300ms", code=None)
    assert sup.instance("db")["state"] != "ready"
    assert lc.journal.count("web start") == 0


def test_past_ready_timeout_the_start_has_failed(lc):
    sup = lc.start("""
        [service db]
        command = idle
        ready = notify
        ready_timeout = 300ms
        restart = never
        autostart = no
    """)
    assert "ready" in sup.cli("start", "db", code=1).stderr
    sup.wait_state("db", "failed")
    assert lc.processes("idle") == []


def test_start_fails_when_the_service_exits_before_it_is_ready(lc):
    sup = lc.start("""
        [service db]
        command = sh -c 'echo disk is on fire; exit 9'
        ready = notify
        autostart = no
    """)
    assert "9" in sup.cli("start", "db", code=1).stderr


def test_a_stop_ends_a_probe_that_hangs(lc):
    sup = start_db(lc, "command = idle\nready = exec puppet -n probe -e 0")
    probe = lc.journal.wait("probe start").pid
    sup.cli("terminate", "db")
    wait_for(lambda: not alive(probe), "the probe to end")


def test_an_unhealthy_instance_is_replaced_by_the_five_steps(lc):
    lc.write("well", "")
    sup = lc.start("""
        [service web]
        command = sh -c 'touch well; exec puppet'
        health = exec sh -c 'test -e well || puppet -o -n probe -x 1'
        health_interval = 50ms
        health_failures = 3
        on_shutdown = sh -c 'echo $LASTCALL_REASON > reason'
    """)
    old = lc.journal.wait("web start").pid
    (lc.dir / "well").unlink()
    new = lc.journal.wait("web start", 2).pid
    assert lc.journal.events("exit") == ["probe exit"] * 3 + ["web exit"]
    assert read_when_written(lc.dir / "reason") == "unhealthy"
    assert not alive(old)
    entry = sup.wait_ready("web")
    assert (entry["pid"], entry["restarts"]) == (new, 1)


def test_only_failures_in_a_row_count(lc):
    lc.script("every-other", "puppet -o -n probe; rm flag 2>/dev/null || ! touch flag")
    sup = lc.start("""
        [service web]
        command = idle
        health = exec ./every-other
        health_interval = 20ms
        health_failures = 2
    """)
    lc.journal.wait("probe exit", 8)
    assert sup.instance("web")["generation"] == 1


@pytest.mark.parametrize("probe", ["exec idle", "http http://127.0.0.1:{port}/"])
def test_a_probe_that_is_too_slow_has_failed(lc, probe):
    port = lc.port()
    with socket.create_server(("127.0.0.1", port)):
        sup = lc.start(f"""
            [service web]
            command = sleep 600
            health = {probe.format(port=port)}
            health_interval = 50ms
            health_timeout = 100ms
            health_failures = 2
        """)
        assert sup.wait_until("web", lambda entry: entry["restarts"] >= 1)


def test_a_silent_watchdog_gets_the_instance_replaced(lc):
    lc.script("service", """
        puppet -o
        until rm hang 2>/dev/null; do systemd-notify WATCHDOG=1; sleep 0.1; done
        exec idle
    """)
    sup = lc.start("[service web]\ncommand = ./service\nwatchdog = 2s\n")
    old = sup.wait_until("web", lambda entry: (entry["uptime"] or 0) > 2.5)
    assert old["restarts"] == 0
    assert environment_of(old["pid"])["WATCHDOG_USEC"] == "2000000"
    lc.write("hang", "")
    lc.journal.wait("web start", 2)
    assert not alive(old["pid"])
