"""After SIGKILL, the next supervisor takes over."""
import os
import signal
import time

import pytest

from harness import (RequestLoad, alive, http_get, needs_namespaces, needs_root, proc_status,
                     read_when_written, refuses, unshare, wait_for)
from harness.crashing import (crash_with_keeper, identities, keeper_of, kill_and_wait,
                              state_folder)

USERS = [None, pytest.param("nobody", marks=needs_root)]


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


@pytest.mark.parametrize("user", USERS)
def test_services_are_taken_over_as_they_were(lc, user):
    port = lc.port()
    sup = lc.start(f"""
        [service migrate]
        type = oneshot
        command = sh -c 'echo ran >> runs'
        [service web]
        command = http-server
        listen = 127.0.0.1:{port}
        instances = 2
        needs = migrate
        [service worker]
        command = sleep 1000
        [service paused]
        command = sleep 1001
    """, user=user)
    sup.wait_ready("web", "paused")
    kill_and_wait(sup.wait_ready("worker")["pid"])
    sup.wait_until("worker", lambda entry: entry["restarts"] == 1 and entry["state"] == "ready")
    sup.cli("upgrade", "web")
    sup.cli("terminate", "paused")
    before = identities(sup)
    sup.crash()
    assert http_get(port)[0] == 200
    sup.start()
    assert identities(sup) == before
    assert lines(lc.dir / "runs") == ["ran"]
    with RequestLoad(port) as load:
        sup.cli("upgrade", "web")
    assert load.failures == []
    sup.cli("terminate", "web", "worker")
    assert refuses(port)
    assert lc.processes("http-server") == lc.processes("sleep") == []


def test_a_stop_keeps_its_deadline_and_runs_its_hook_once(lc):
    sup = lc.start("""
        [service deaf]
        command = sh -c 'trap "" TERM; echo up; exec sleep 1000'
        on_shutdown = sh -c 'echo $LASTCALL_GRACE_MS >> hooks; until [ -e go ]; do sleep .02; done'
        grace = 1h
    """)
    sup.wait_output("| up")
    asked = time.monotonic()
    sup.cli("terminate", "deaf", "--grace", "3s", "--no-wait")
    read_when_written(lc.dir / "hooks")
    sup.crash()
    sup.start()
    lc.write("go", "")
    sup.cli("wait", "deaf", code=124)
    assert time.monotonic() - asked >= 3
    assert len(lines(lc.dir / "hooks")) == 1


def test_an_interrupted_upgrade_ends_with_one_generation(lc):
    port = lc.port()
    lc.write("go", "")
    sup = lc.start(f"""
        [service web]
        command = sh -c 'until [ -e go ]; do sleep .02; done; exec http-server'
        listen = 127.0.0.1:{port}
        instances = 2
    """)
    sup.wait_ready("web")
    (lc.dir / "go").unlink()
    with RequestLoad(port) as load:
        sup.cli("upgrade", "web", "--no-wait")
        wait_for(lambda: len(sup.instances("web")) == 3, "the new instance")
        sup.crash()
        lc.write("go", "")
        load.wait_more()
        sup.start()
        sup.wait_until("web", lambda entry: (entry["generation"], entry["state"]) == (2, "ready"))
    assert load.failures == []
    assert len(lc.processes("http-server")) == 2


def test_a_config_edited_meanwhile_is_applied_as_a_reload(lc):
    kept = "[service kept]\ncommand = sleep 1000\n"
    sup = lc.start(kept + "[service changed]\ncommand = sleep 1001\n"
                   "[service removed]\ncommand = sleep 1002\nenv = WORD=farewell\n"
                   "on_shutdown = sh -c 'echo $WORD > said'\n")
    pid = sup.wait_ready("changed", "removed", "kept")["pid"]
    sup.crash()
    sup.write_config(kept + "[service changed]\ncommand = sleep 2001\n"
                     "[service added]\ncommand = sleep 2002\n")
    sup.start()
    sup.wait_until("changed", lambda entry: (entry["generation"], entry["state"]) == (2, "ready"))
    sup.wait_ready("added")
    wait_for(lambda: not sup.instances("removed"), "the removal")
    assert sup.instance("kept")["pid"] == pid
    assert lines(lc.dir / "said") == ["farewell"]
    assert lc.processes("sleep 1001") == lc.processes("sleep 1002") == []


def test_a_clean_shutdown_leaves_nothing_to_take_over(lc):
    sup = lc.start("[service a]\ncommand = sleep 1000\n")
    sup.cli("terminate", "a")
    sup.cli("shutdown")
    assert not state_folder(sup).exists()
    assert sup.start().wait_ready("a")["generation"] == 1


def test_an_interrupted_shutdown_is_finished_before_a_fresh_start(lc):
    sup = lc.start("""
        [service once]
        type = oneshot
        command = sh -c 'echo ran >> runs'
        [service slow]
        command = sleep 1000
        on_shutdown = sh -c 'echo hook >> hooks; until [ -e go ]; do sleep .02; done'
        grace = 1m
    """)
    sup.wait_state("once", "done")
    old = sup.wait_ready("slow")["pid"]
    sup.cli("shutdown", "--no-wait")
    read_when_written(lc.dir / "hooks")
    sup.crash()
    sup.start()
    assert (sup.instance("slow")["pid"], sup.instance("slow")["state"]) == (old, "stopping")
    lc.write("go", "")
    assert sup.wait_ready("slow")["pid"] != old
    sup.wait_state("once", "done")
    assert not alive(old)
    assert (lines(lc.dir / "runs"), lines(lc.dir / "hooks")) == (["ran", "ran"], ["hook"])


@needs_namespaces
def test_a_restarted_container_starts_fresh(lc):
    sup = lc.start("[service a]\ncommand = sleep 1000\n", pid1=True)
    sup.cli("terminate", "a")
    sup.crash()
    assert sup.start().wait_ready("a")["generation"] == 1


def test_a_oneshot_whose_status_is_unknown_has_failed(lc):
    sup = lc.start("""
        [service once]
        type = oneshot
        restart = on-failure
        command = sh -c 'echo $$ >> runs; until [ -e go ]; do sleep .02; done'
    """)
    pid = int(read_when_written(lc.dir / "runs"))
    sup.crash()
    lc.write("go", "")
    wait_for(lambda: not os.path.exists(f"/proc/{pid}"), "init to reap it")
    entry = sup.start().wait_state("once", "failed")
    assert (entry["last_exit"]["code"], entry["last_exit"]["signal"]) == (None, None)
    assert "unknown" in sup.output()
    assert len(lines(lc.dir / "runs")) == 1


def test_one_that_was_taken_over_is_restarted_and_swept(lc):
    sup = lc.start("""
        [service a]
        command = sh -c '(setsid env -i sleep 1001 &); echo up; exec sleep 1000'
        [service other]
        command = sleep 1002
    """)
    sup.wait_output("| up")
    pid = sup.wait_ready("other", "a")["pid"]
    wait_for(lambda: len(lc.processes("sleep 1001")) == 1, "the daemon")
    daemon = lc.processes("sleep 1001")[0]
    sup.crash()
    sup.start()
    kill_and_wait(pid)
    sup.wait_until("a", lambda entry: entry["restarts"] == 1 and entry["state"] == "ready")
    assert not alive(daemon)
    assert sup.instance("other")["restarts"] == 0


def test_shutdown_stops_what_a_dead_supervisor_left(lc):
    sup = lc.start("""
        [service db]
        command = sleep 1000
        on_shutdown = sh -c 'echo db $LASTCALL_REASON >> hooks'
        [service app]
        command = sleep 1001
        needs = db
        on_shutdown = sh -c 'echo app $LASTCALL_REASON >> hooks'
    """)
    sup.wait_ready("app")
    sup.crash()
    sup.cli("shutdown")
    assert lines(lc.dir / "hooks") == ["app shutdown", "db shutdown"]
    wait_for(lambda: not lc.processes(), "the keeper's end")
    sup.cli("shutdown", code=5)


@pytest.mark.parametrize("alone", [True, False])
def test_the_last_words_of_one_that_exits_meanwhile_are_logged(lc, alone):
    sup = lc.start("""
        [service a]
        command = sh -c 'until [ -e go ]; do sleep .02; done; rm go; seq 500; printf last'
        restart = never
        log = a.log
        log_format = plain
    """ + ("" if alone else "[service b]\ncommand = sleep 1000\n"))
    pid = sup.wait_ready("a")["pid"]
    keeper = keeper_of(sup)
    sup.crash()
    lc.write("go", "")
    wait_for(lambda: not alive(pid), "its exit")
    if alone:
        wait_for(lambda: not alive(keeper), "the keeper to end with its last service")
    sup.start()
    assert read_when_written(lc.dir / "a.log", 501).split() == [*map(str, range(1, 501)), "last"]


def test_readiness_announced_meanwhile_is_heard(lc):
    sup = lc.start("""
        [service a]
        command = sh -c 'until [ -e go ]; do sleep .02; done; echo >&5; echo > said; exec sleep 999'
        ready = fd 5
    """)
    pid = sup.wait_until("a", lambda entry: entry["pid"])["pid"]
    sup.crash()
    lc.write("go", "")
    read_when_written(lc.dir / "said")
    assert sup.start().wait_ready("a")["pid"] == pid


def test_clients_queue_through_a_crash_in_the_middle_of_a_restart(lc):
    port = lc.port()
    sup = lc.start(f"""
        [service web]
        command = http-server
        listen = 127.0.0.1:{port}
        on_shutdown = sh -c 'echo $MAINPID > hooked; until [ -e go ]; do sleep .02; done'
    """)
    sup.wait_ready("web")
    with RequestLoad(port) as load:
        sup.cli("restart", "web", "--no-wait")
        pid = int(read_when_written(lc.dir / "hooked"))
        sup.crash()
        kill_and_wait(pid)
        lc.write("go", "")
        wait_for(lambda: not lc.processes("until"), "the hook's end")
        sup.start()
        load.wait_more()
    assert load.failures == []


def test_a_shutdown_that_comes_before_the_keeper_has_noticed(lc):
    sup = lc.start("[service a]\ncommand = idle\n")
    pid = sup.wait_ready("a")["pid"]
    keeper = keeper_of(sup)
    os.kill(keeper, signal.SIGSTOP)
    try:
        sup.crash()
        client = sup.cli_background("shutdown")
        # The client catches Ctrl-C from when it is connected.
        wait_for(lambda: int(proc_status(client.pid)["SigCgt"], 16) >> (signal.SIGINT - 1) & 1,
                 "the client to connect")
    finally:
        os.kill(keeper, signal.SIGCONT)
    assert client.wait(60) == 0
    assert not alive(pid)


def test_a_dead_keeper_is_replaced(lc):
    port = lc.port()
    sup = lc.start(f"[service web]\ncommand = http-server\nlisten = 127.0.0.1:{port}\n")
    pid = sup.wait_ready("web")["pid"]
    kill_and_wait(keeper_of(sup))
    sup.wait_output("the keeper")
    keeper_of(sup)
    sup.crash()
    assert sup.start().wait_ready("web")["pid"] == pid


@pytest.mark.parametrize("user", USERS)
def test_without_the_keeper_only_listeners_are_replaced(lc, user):
    port = lc.port()
    sup = lc.start(f"""
        [service web]
        command = http-server
        listen = 127.0.0.1:{port}
        instances = 2
        on_shutdown = sh -c 'echo hook >> hooks'
        [service talker]
        command = sh -c 'until [ -e go ]; do sleep .02; done; echo still heard; exec sleep 1000'
    """, user=user)
    talker = sup.wait_ready("web", "talker")["pid"]
    crash_with_keeper(sup)
    lc.write("go", "")
    sup.start()
    sup.wait_until("web", lambda entry: (entry["generation"], entry["state"]) == (2, "ready"))
    sup.wait_output("| still heard")
    assert sup.instance("talker")["pid"] == talker
    assert lines(lc.dir / "hooks") == ["hook", "hook"]
    assert len(lc.processes("http-server")) == 2
    assert http_get(port)[0] == 200


def test_a_second_supervisor_is_refused_and_touches_nothing(lc):
    sup = lc.start("[service a]\ncommand = sleep 1000\n")
    sup.wait_ready("a")
    before = identities(sup), {path: path.read_bytes() for path in state_folder(sup).iterdir()}
    assert f"pid {sup.pid}" in sup.cli("run", "-c", sup.config, code=1).stderr
    assert (identities(sup),
            {path: path.read_bytes() for path in state_folder(sup).iterdir()}) == before


def test_state_is_private_and_holds_no_secret(lc):
    lc.write("a.env", "FILED=hunter2-filed\n")
    sup = lc.start("""
        [service a]
        command = sh -c 'exec sleep 1000' $INHERITED
        env = WRITTEN=hunter2-written
        env_file = a.env
        on_shutdown = true $INHERITED
    """, env={"INHERITED": "hunter2-inherited"})
    sup.wait_ready("a")
    for path in [state_folder(sup), *state_folder(sup).iterdir()]:
        assert path.stat().st_mode & 0o077 == 0
        assert path.is_dir() or b"hunter2" not in path.read_bytes()


def refused_takeover(lc, spoil, words, config=None):
    sup = lc.start("[service a]\ncommand = sleep 1000\n")
    pid = sup.wait_ready("a")["pid"]
    sup.crash()
    undo = spoil(state_folder(sup))
    assert words in sup.cli("run", "-c", config or sup.config, code=1).stderr
    assert lc.processes("sleep 1000") == [pid]
    undo()
    assert sup.start().wait_ready("a")["pid"] == pid


def overwrite(name, offset, data):
    def spoil(folder):
        with open(folder / name, "r+b") as file:
            original = os.pread(file.fileno(), len(data), offset)
            os.pwrite(file.fileno(), data, offset)

        def undo():
            with open(folder / name, "r+b") as file:
                os.pwrite(file.fileno(), original, offset)
        return undo
    return spoil


@pytest.mark.parametrize("name, offset, data, words", [
    ("supervisor", 0, b"garbage!", "damaged"),
    ("supervisor", 8, b"\x63\0\0\0", "format version 99"),
    ("slots", 0, b"garbage!", "damaged"),
    ("slots", 544, b"\xff" * 64, "damaged"),
])
def test_damaged_state_is_refused(lc, name, offset, data, words):
    refused_takeover(lc, overwrite(name, offset, data), words)


def test_the_state_of_another_config_is_refused(lc):
    other = lc.write("other.ini", "[service b]\ncommand = sleep 1001\n")
    refused_takeover(lc, lambda folder: lambda: None, "lastcall.ini, whose services still run",
                     other)


@needs_root
def test_the_state_of_another_user_is_refused(lc):
    def spoil(folder):
        lc.give(folder, "nobody")
        return lambda: lc.give(folder, "root")

    refused_takeover(lc, spoil, "belongs to another user")


def test_garbage_from_before_a_reboot_is_no_obstacle(lc):
    sup = lc.start("[service a]\ncommand = sleep 1000\n")
    sup.cli("terminate", "a")
    sup.crash()
    wait_for(lambda: not lc.processes(), "the keeper's end")
    for path in state_folder(sup).iterdir():
        path.write_bytes(bytes(4096))
        os.utime(path, (1, 1))
    sup.start().wait_ready("a")


@needs_namespaces
def test_a_reused_pid_is_not_taken_for_the_service(lc):
    lc.write("lastcall.ini", "[service a]\ncommand = sh -c 'echo $$ > pid; exec sleep 1000'\n")
    script = lc.script("reuse", f"""
        set -e
        lastcall="{lc.lastcall} -s {lc.dir}/s"
        $lastcall run & supervisor=$!
        until [ -s pid ]; do sleep .02; done
        pid=$(cat pid)
        kill -9 $supervisor
        wait $supervisor || true
        # A start time has a grain of 10 ms.
        sleep .05
        kill -9 $pid
        while [ -e /proc/$pid ]; do sleep .02; done
        echo $((pid - 1)) > /proc/sys/kernel/ns_last_pid
        sleep 2000 &
        test $! = $pid
        $lastcall shutdown
        grep -q 2000 /proc/$pid/cmdline
    """)
    lc.run(*unshare(), script)


def test_a_stopped_service_is_continued_so_that_it_can_exit(lc):
    sup = lc.start("[service a]\ncommand = sleep 1000\n")
    os.kill(sup.wait_ready("a")["pid"], signal.SIGSTOP)
    sup.crash()
    sup.start().cli("terminate", "a")
