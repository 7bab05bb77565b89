"""Types of service, instances, dependencies, and restarting."""
import os
import resource
import signal
import time

import pytest

from harness import (TIMEOUT_S, alive, cpu_seconds, environment_of, http_get, needs_program, scale,
                     wait_for)


def test_status_describes_a_running_service(lc):
    sup = lc.start("[service web]\ncommand = puppet\n")
    entry = sup.wait_ready("web")
    assert sup.status()["pid"] == sup.pid
    assert entry["pid"] == lc.journal.wait("web start").pid
    assert (entry["instance"], entry["generation"], entry["restarts"]) == (0, 1, 0)
    assert 0 <= entry["uptime"] < TIMEOUT_S


def test_autostart_off_waits_to_be_started_with_what_it_needs(lc):
    sup = lc.start("""
        [defaults]
        command = idle
        autostart = no
        [service db]
        [service other]
        [service web]
        needs = db
        after = other
    """)
    assert [entry["state"] for entry in sup.status()["services"]] == ["stopped"] * 3
    sup.cli("start", "web")
    assert {entry["name"]: entry["state"] for entry in sup.status()["services"]} == \
        {"db": "ready", "other": "stopped", "web": "ready"}


def test_a_oneshot_runs_before_what_needs_it_and_again_only_when_named(lc):
    sup = lc.start("""
        [service migrate]
        type = oneshot
        command = puppet -o -g go
        [service web]
        command = puppet
        needs = migrate
    """)
    lc.journal.wait("migrate start")
    assert sup.instance("web")["state"] == "waiting"
    lc.write("go", "")
    lc.journal.wait("web start")
    assert lc.journal.events() == ["migrate start", "migrate exit", "web start"]
    assert sup.instance("migrate")["state"] == "done"
    sup.cli("terminate", "web")
    sup.cli("start", "web")
    assert lc.journal.count("migrate start") == 1
    sup.cli("start", "migrate")
    assert lc.journal.count("migrate exit") == 2


def test_a_failed_need_fails_its_dependants_but_after_only_orders(lc):
    sup = lc.start("""
        [service migrate]
        type = oneshot
        command = puppet -o -x 3
        [service web]
        command = puppet
        needs = migrate
        [service later]
        command = puppet
        after = migrate
    """)
    sup.wait_state("web", "failed")
    lc.journal.wait("later start")
    assert sup.instance("migrate")["last_exit"] == {"code": 3, "signal": None, "killed": False}
    assert lc.journal.events() == ["migrate start", "migrate exit", "later start"]


def test_independent_services_start_side_by_side(lc):
    sup = lc.start("""
        [defaults]
        type = oneshot
        [service a]
        command = sh -c 'touch a; exec puppet -o -g b'
        [service b]
        command = sh -c 'touch b; exec puppet -o -g a'
    """)
    sup.cli("wait", "a", "b", "--for", "ready")


@pytest.mark.parametrize("pid_file", ["pid_file = daemon.pid", ""])
def test_a_forking_service_is_followed_to_its_daemon(lc, pid_file):
    sup = lc.start(f"""
        [service daemon]
        type = forking
        command = sh -c 'setsid puppet & echo $! > daemon.pid'
        {pid_file}
    """)
    first = lc.journal.wait("daemon start").pid
    assert sup.wait_ready("daemon")["pid"] == first
    os.kill(first, signal.SIGKILL)
    second = lc.journal.wait("daemon start", 2).pid
    assert sup.wait_ready("daemon")["pid"] == second
    sup.cli("terminate", "daemon")
    assert lc.journal.count("daemon exit") == 1
    assert not alive(second)


def test_instances_are_numbered_and_handled_one_by_one(lc):
    sup = lc.start("[service worker]\ncommand = idle\ninstances = 3\n")
    sup.wait_ready("worker")
    pids = [entry["pid"] for entry in sup.instances("worker")]
    assert [environment_of(pid)["LASTCALL_INSTANCE"] for pid in pids] == ["0", "1", "2"]
    sup.cli("terminate", "worker:1")
    assert [alive(pid) for pid in pids] == [True, False, True]
    sup.cli("restart", "worker:2")
    assert [alive(pid) for pid in pids] == [True, False, False]
    assert [entry["state"] for entry in sup.instances("worker")] == ["ready", "stopped", "ready"]


@pytest.mark.parametrize("command, code", [
    ("puppet -o", 0), ("puppet -o -x 7", 7), ("sh -c 'kill -USR1 $$'", 128 + signal.SIGUSR1),
    ("./missing", 127), ("./lastcall.ini", 126)])
def test_an_essential_service_ends_the_run_with_its_status(lc, command, code):
    sup = lc.start(f"""
        [service helper]
        command = puppet
        ready = exec grep -q 'helper start' $JOURNAL
        [service main]
        command = {command}
        needs = helper
        essential = yes
    """, wait=False)
    assert sup.wait_exit() == code
    assert lc.journal.count("helper exit") == 1


def test_restart_and_upgrade_of_an_essential_service_do_not_end_the_run(lc):
    sup = lc.start("[service main]\ncommand = idle\nessential = yes\n")
    sup.wait_ready("main")
    sup.cli("restart", "main")
    sup.cli("upgrade", "main")
    assert sup.wait_ready("main")["generation"] == 3


@pytest.mark.parametrize("settings, code, state", [
    ("restart = never", 0, "stopped"), ("restart = never", 1, "failed"),
    ("restart = on-failure", 0, "stopped"),
    ("restart = on-failure\nsuccess_codes = 0 3", 3, "stopped"),
    ("type = oneshot\nsuccess_codes = 3", 3, "done"), ("type = oneshot", 3, "failed")])
def test_exits_that_are_not_restarted(lc, settings, code, state):
    sup = lc.start(f"[service job]\ncommand = puppet -o -x {code}\n{settings}\n")
    lc.journal.wait("job exit")
    entry = sup.wait_state("job", "stopped", "done", "failed")
    assert (entry["state"], entry["restarts"], entry["last_exit"]["code"]) == (state, 0, code)


@pytest.mark.parametrize("settings, code", [("", 0), ("", 1), ("restart = on-failure", 1)])
def test_exits_that_are_restarted(lc, settings, code):
    sup = lc.start(f"[service job]\ncommand = puppet -o -x {code}\n{settings}\n")
    lc.journal.wait("job start", 3)
    assert sup.instance("job")["restarts"] >= 2


def test_the_delay_doubles_until_the_limit_of_failures(lc):
    sup = lc.start("""
        [service job]
        command = puppet -o -x 1
        restart_delay = 100ms
        restart_limit = 4
    """)
    sup.wait_state("job", "failed")
    starts = [entry.time for entry in lc.journal.entries("job start")]
    assert len(starts) in (4, 5)
    for number, (earlier, later) in enumerate(zip(starts, starts[1:])):
        assert later - earlier >= 0.1 * 2 ** number


def test_the_delay_stops_doubling_at_its_maximum(lc):
    lc.start("""
        [service job]
        command = puppet -o -x 1
        restart_delay = 5ms
        restart_max_delay = 10ms
    """)
    # With no maximum, this start would be weeks away.
    assert lc.journal.wait("job start", 30)


def test_only_a_stable_run_is_restarted_at_once(lc):
    sup = lc.start("""
        [service web]
        command = idle
        restart_delay = 1h
        restart_max_delay = 1h
        [service brief]
        command = false
        restart_delay = 1h
        restart_max_delay = 1h
    """)
    old = sup.wait_until("web", lambda entry: (entry["uptime"] or 0) > 1.1)
    os.kill(old["pid"], signal.SIGKILL)
    new = sup.wait_until("web", lambda entry: entry["pid"] not in (old["pid"], None))
    assert new["restarts"] == 1
    assert new["last_exit"]["signal"] in ("KILL", signal.SIGKILL)
    assert sup.instance("brief")["state"] == "backoff"


@pytest.mark.parametrize("command", ["puppet -o -x 1", "puppet -o -x 1 -l 1050"])
def test_a_service_that_keeps_failing_costs_little(lc, command):
    sup = lc.start(f"[service job]\ncommand = {command}\n")
    before, began = cpu_seconds(sup.pid), time.monotonic()
    wait_for(lambda: time.monotonic() - began > 2 and lc.journal.count("job start") >= 3)
    elapsed = time.monotonic() - began
    assert lc.journal.count("job start") <= 6 + elapsed
    assert len(sup.output().splitlines()) <= 5 * (6 + elapsed)
    assert cpu_seconds(sup.pid) - before < elapsed / 4


def test_restart_leaves_dependants_running(lc):
    sup = lc.start("[defaults]\ncommand = idle\n[service db]\n[service web]\nneeds = db\n")
    web = sup.wait_ready("web")["pid"]
    db = sup.instance("db")["pid"]
    sup.cli("restart", "db")
    assert not alive(db)
    assert (sup.instance("db")["state"], sup.instance("web")["pid"]) == ("ready", web)


def test_two_restarts_at_once_never_make_two_copies(lc):
    sup = lc.start("""
        [service web]
        command = sh -c 'exec 9>lock; flock -n 9 || touch twice; exec puppet -l 100'
    """)
    lc.journal.wait("web start")
    for _ in range(scale(3, 30)):
        callers = [sup.cli_background("restart", "web") for _ in range(2)]
        assert [caller.wait(TIMEOUT_S) for caller in callers] == [0, 0]
    wait_for(lambda: lc.processes("puppet") == [sup.instance("web")["pid"]])
    assert not (lc.dir / "twice").exists()


def test_a_dead_supervisors_socket_does_not_stop_the_next(lc):
    sup = lc.start("[service web]\ncommand = idle\nautostart = no\n")
    sup.crash()
    assert sup.socket.is_socket()
    sup.start()
    sup.cli("start", "web")


def test_a_second_supervisor_on_the_same_socket_is_refused(lc):
    sup = lc.start("[service web]\ncommand = idle\n")
    pid = sup.wait_ready("web")["pid"]

    def files():
        return {path: (path.stat().st_ino, path.stat().st_size)
                for path in lc.dir.rglob("*") if path != sup.console}

    other = lc.write("other.ini", "[service other]\ncommand = puppet\n")
    before = files()
    for config in (sup.config, other):
        assert str(sup.socket) in sup.cli("run", "-c", config, code=1).stderr
    assert files() == before
    assert sup.instance("web")["pid"] == pid
    assert lc.journal.events() == []


@pytest.mark.skipif(resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 8192,
                    reason="needs a hard limit of 8192 open files")
def test_a_thousand_services_under_a_soft_limit_of_1024_files(lc):
    config = "".join(f"[service s{number}]\ncommand = idle\n" for number in range(1000))
    sup = lc.start(config, rlimits={"nofile": (1024, 8192)})
    sup.cli("wait", "--all", "--for", "ready")
    entries = sup.status()["services"]
    assert [entry["state"] for entry in entries] == ["ready"] * 1000
    assert {resource.prlimit(entry["pid"], resource.RLIMIT_NOFILE) for entry in entries} == \
        {(1024, 8192)}
    sup.cli("shutdown")
    assert not any(alive(entry["pid"]) for entry in entries)
    assert sup.wait_exit() == 0


@needs_program("redis-server")
@needs_program("gunicorn")
def test_redis_and_gunicorn_run_and_the_hook_saves_redis(lc):
    cache, web = lc.port(), lc.port()
    lc.write("app.py", """
        def app(environ, start_response):
            start_response("200 OK", [("Content-Length", "2")])
            return [b"hi"]
    """)
    sup = lc.start(f"""
        [service cache]
        # With no save points, redis writes nothing at SIGTERM: only the hook can.
        command = redis-server --bind 127.0.0.1 --port {cache} --save ''
        ready = tcp 127.0.0.1:{cache}
        on_shutdown = redis-cli -p {cache} save
        [service web]
        command = gunicorn app:app
        listen = 127.0.0.1:{web}
        needs = cache
    """)
    sup.wait_ready("cache", "web")
    assert http_get(web) == (200, "hi")
    lc.run("redis-cli", "-p", cache, "set", "drink", "last-orders")
    sup.cli("terminate", "cache")
    assert b"last-orders" in (lc.dir / "dump.rdb").read_bytes()
    assert sup.instance("web")["state"] == "stopped"
