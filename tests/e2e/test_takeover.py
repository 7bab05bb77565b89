"""Taking over never makes things worse: what can be done without is reported, and not fatal."""
import os
import shutil
import socket
import struct
from pathlib import Path

import pytest

from harness import (SANITIZED, RequestLoad, alive, descriptors, http_get, needs_namespaces,
                     needs_program, needs_root, read_when_written, refuses, unshare, wait_for)
from harness.crashing import (crash_with_keeper, identities, keeper_of, kill_and_wait,
                              state_folder)

ONE = "[service a]\ncommand = sleep 1000\n"
TYPO = "[service a]\ncomand = sleep 1000\n"
HEADER_SIZE = 544


def restarts_after_a_kill(sup, name):
    pid = sup.instance(name)["pid"]
    kill_and_wait(pid)
    sup.wait_until(name, lambda entry: entry["state"] == "ready" and entry["pid"] != pid)


@pytest.mark.parametrize("spoil", [lambda sup: sup.write_config(TYPO),
                                   lambda sup: sup.config.unlink()], ids=["typo", "deleted"])
def test_a_faulty_config_leaves_the_saved_settings_in_force(lc, spoil):
    port = lc.port()
    config = f"""
        [supervisor]
        http = 127.0.0.1:{port}
        [service app]
        command = sh -c 'echo $WORD $FILED >> said; exec sleep 1000'
        env = WORD=secret
        env_file = a.env
        needs = db
        [service db]
        command = idle
        instances = 2
        autostart = no
    """
    lc.write("a.env", "FILED=filed\n")
    sup = lc.start(config)
    sup.wait_ready("app")
    before = identities(sup)
    spoil(sup)
    for _ in range(2):
        sup.crash()
        assert identities(sup.start()) == before
    sup.wait_output("saved settings")
    assert http_get(port, "/ready")[0] == 200
    restarts_after_a_kill(sup, "app")
    sup.cli("terminate", "db")
    sup.cli("start", "app")
    assert read_when_written(lc.dir / "said", 3).splitlines() == ["secret filed"] * 3
    sup.cli("reload", code=2)
    sup.write_config(config)
    assert "nothing has changed" in sup.cli("reload").stdout


def test_a_faulty_config_with_nothing_running_is_an_error(lc):
    sup = lc.start(ONE)
    sup.cli("terminate", "a")
    sup.crash()
    sup.write_config(TYPO)
    assert "comand" in sup.cli("run", code=2).stderr
    lc.cli("-s", lc.dir / "new/s", "run", code=2)
    assert not (lc.dir / "new").exists()


@pytest.mark.parametrize("how", ["reexec", "crash"])
def test_a_rejected_config_stays_rejected(lc, how):
    config = "[service a]\ncommand = %s\noverlap = no\n"
    sup = lc.start(config % "sleep 1000")
    sup.wait_ready("a")
    sup.write_config(config % "false")
    sup.cli("reload", code=1)
    pid = sup.wait_ready("a")["pid"]
    if how == "crash":
        sup.crash()
        sup.start()
    else:
        sup.cli("reexec")
    assert sup.instance("a")["pid"] == pid
    restarts_after_a_kill(sup, "a")
    assert lc.processes("sleep 1000") == [sup.instance("a")["pid"]]


@pytest.mark.parametrize("keeper_too", [False, True])
def test_a_release_outlives_the_supervisor_but_not_its_keeper_too(lc, keeper_too):
    for name in ("one", "two"):
        (lc.dir / name).mkdir()
    (lc.dir / "current").symlink_to("one")
    sup = lc.start(ONE + "directory = current\n")
    sup.wait_ready("a")
    (lc.dir / "current").unlink()
    (lc.dir / "current").symlink_to("two")
    before = identities(sup)
    crash_with_keeper(sup) if keeper_too else sup.crash()
    assert identities(sup.start()) == before
    restarts_after_a_kill(sup, "a")
    assert Path(os.readlink(f"/proc/{sup.instance('a')['pid']}/cwd")).name == \
        ("two" if keeper_too else "one")


def test_saved_settings_do_not_pile_up(lc):
    lc.write("a.env", "")
    sup = lc.start(ONE + "env_file = a.env\n")
    sup.wait_ready("a")
    for number in range(20):
        lc.write("a.env", f"# {'x' * 50_000}\nN={number}\n")
        sup.cli("restart", "a")
    memory, = [fd for fd in descriptors(sup.pid)
               if "lastcall-settings" in os.readlink(f"/proc/{sup.pid}/fd/{fd}")]
    assert 50_000 < os.stat(f"/proc/{sup.pid}/fd/{memory}").st_size < 450_000
    before = identities(sup)
    sup.crash()
    assert identities(sup.start()) == before


def test_lost_settings_are_damage(lc):
    sup = lc.start(ONE)
    pid = sup.wait_ready("a")["pid"]
    crash_with_keeper(sup)
    path = state_folder(sup) / "settings"
    whole = path.read_bytes()
    path.write_bytes(whole[:-5])
    assert "damaged" in sup.cli("run", code=1).stderr
    # What an append leaves that was cut short.
    path.write_bytes(whole + b"\0" + whole[:-5])
    assert sup.start().wait_ready("a")["pid"] == pid


def test_shorter_records_are_extended_and_longer_ones_refused(lc):
    sup = lc.start(ONE + "[service b]\ncommand = idle\ninstances = 2\n")
    sup.wait_ready("a", "b")
    sup.cli("terminate", "b:1")
    before = identities(sup)
    crash_with_keeper(sup)
    path = state_folder(sup) / "slots"
    whole = path.read_bytes()
    size, count = struct.unpack_from("=II", whole, 12)
    starts = [0, *filter(None, struct.unpack_from("=16H", whole, 512)), size]

    def rewrite(resize):
        rows = [[resize(index, whole[at + start:at + end])
                 for index, (start, end) in enumerate(zip(starts, starts[1:]))]
                for at in range(HEADER_SIZE, HEADER_SIZE + count * size, size)]
        ends = [len(b"".join(rows[0][:index + 1])) for index in range(len(rows[0]))]
        header = bytearray(whole[:HEADER_SIZE])
        struct.pack_into("=I", header, 12, ends.pop())
        struct.pack_into(f"={len(ends)}H", header, 512, *ends)
        path.write_bytes(header + b"".join(map(b"".join, rows)))

    rewrite(lambda index, record: record + bytes(8 * (index == 0)))
    assert "later version" in sup.cli("run", code=1).stderr
    # The slot's own record and those of its runs lack what version 2 has added.
    rewrite(lambda index, record: record[:{0: 56, 3: 88, 4: 88}.get(index)])
    assert identities(sup.start()) == before


def test_a_busy_http_port_is_reported(lc):
    first, second = lc.port(), lc.port()
    config = "[supervisor]\nhttp = 127.0.0.1:%d\n" + ONE
    sup = lc.start(config % first)
    pid = sup.wait_ready("a")["pid"]
    with socket.create_server(("127.0.0.1", second)):
        sup.write_config(config % second)
        assert "in use" in sup.cli("reexec", code=1).stderr
        assert http_get(first, "/ready")[0] == 200
    sup.crash()
    sup.write_config(config % first)
    wait_for(lambda: refuses(first), "the keeper to let go of the port")
    with socket.create_server(("127.0.0.1", first)):
        assert sup.start().instance("a")["pid"] == pid
    wait_for(lambda: not refuses(first), "the endpoint")


def test_an_unknown_socket_group_is_reported(lc):
    sup = lc.start(ONE)
    pid = sup.wait_ready("a")["pid"]
    sup.write_config("[supervisor]\nsocket_group = no-such-group\n" + ONE)
    assert "socket_group" in sup.cli("reexec", code=1).stderr
    assert sup.instance("a")["pid"] == pid


@needs_namespaces
def test_a_full_disk_is_no_obstacle(lc):
    lc.write("lastcall.ini", "[service a]\ncommand = idle\n")
    (lc.dir / "small").mkdir()
    script = lc.script("full", f"""
        set -e
        mount -t tmpfs -o size=256k none small
        lastcall="{lc.lastcall} -s small/s"
        run() {{
            $lastcall run >&2 & sup=$!
            until $lastcall status a >/dev/null 2>&1; do kill -0 $sup; sleep .02; done
            $lastcall status --json | grep -o '"pid": *[0-9]*' | tail -1
        }}
        crash() {{ kill -9 $sup; wait $sup || true; }}
        run
        cat /dev/zero > small/filler || true
        $lastcall reexec
        crash
        echo 'grace = 1s' >> lastcall.ini
        run
        crash
        $lastcall shutdown
        ! grep -sx idle /proc/[0-9]*/comm
    """)
    result = lc.run(*unshare(), script)
    first, second = result.stdout.splitlines()
    assert first == second
    assert "No space left" in result.stderr


@pytest.mark.parametrize("after", [256, 150])
def test_few_descriptors_are_enough(lc, after):
    sup = lc.start("[service a]\ncommand = idle\ninstances = 160\n", rlimits={"nofile": 256})
    sup.wait_ready("a")
    pids = [entry["pid"] for entry in sup.instances("a")]
    sup.crash()
    sup.argv[1] = f"--nofile={after}"
    sup.start()
    assert [entry["pid"] for entry in sup.instances("a") if entry["state"] == "ready"] == pids
    assert ("it is left running" in sup.output()) == (after == 150)
    if after == 256:
        restarts_after_a_kill(sup, "a:0")
        restarts_after_a_kill(sup, "a:159")
    sup.cli("shutdown")
    assert lc.processes("idle") == []


@needs_root
@pytest.mark.skipif(SANITIZED, reason="the leak check needs a process of its own")
def test_no_room_for_another_process_is_no_obstacle(lc):
    # The limit counts all of a user's processes, so this takes one that no other test uses.
    port = lc.port()
    sup = lc.start(f"[service web]\ncommand = http-server\nlisten = 127.0.0.1:{port}\n",
                   user="news", prefix=["prlimit", "--nproc=10"])
    pid = sup.wait_ready("web")["pid"]
    old = keeper_of(sup)
    sup.crash()
    sup.argv[1], sup.user = "--nproc=4", None
    assert sup.start().instance("web")["pid"] == pid
    wait_for(lambda: not alive(old), "the old keeper to make room")
    keeper_of(sup)
    assert http_get(port)[0] == 200


@needs_root
@needs_namespaces
def test_a_service_that_proc_hides_does_not_run_twice(lc):
    lc.write("hidden.py", "import ctypes, time\nctypes.CDLL(None).prctl(4, 0)\n"
             "print('hidden', flush=True)\ntime.sleep(1000)\n")
    hide = lc.script("hide", 'mount -t proc -o hidepid=2 proc /proc && exec "$@"')
    sup = lc.start("[service a]\ncommand = /usr/bin/python3 hidden.py\n", user="nobody",
                   prefix=["unshare", "--mount", hide])
    sup.wait_output("| hidden")
    pid = sup.wait_ready("a")["pid"]
    sup.crash()
    assert sup.start().wait_ready("a")["pid"] == pid
    sup.cli("terminate", "a")
    assert not alive(pid)


@needs_root
@needs_program("runsc")
def test_a_crash_under_gvisor_is_taken_over(lc):
    lc.write("lastcall.ini", "[service a]\ncommand = sh -c 'echo ran >> runs; exec idle'\n")
    script = lc.script("crash", f"""
        cd {lc.dir}
        lastcall="{lc.lastcall} -s s"
        for round in 1 2; do
            $lastcall run & sup=$!
            until [ -s runs ] && $lastcall status a >/dev/null 2>&1; do sleep .02; done
            kill -9 $sup; wait $sup
        done >console 2>&1
        $lastcall shutdown >>console 2>&1
        cat runs console
    """)
    shown = lc.run("runsc", f"--root={lc.reports}", "--network=none", "--ignore-cgroups", "do",
                   script, input="").stdout
    assert shown.count("ran\n") == 1 and shown.count("took over 1 ") == 2
    assert "keeper" not in shown


@pytest.mark.parametrize("victim", ["run/s", "run/s.state", "run"])
def test_what_is_deleted_is_made_again(lc, victim):
    port = lc.port()
    sup = lc.start(f"[service web]\ncommand = http-server\nlisten = 127.0.0.1:{port}\n" + ONE,
                   socket=lc.dir / "run/s")
    sup.wait_ready("web", "a")
    for number in (1, 2):
        lc.run("rm", "-r", victim)
        sup.wait_output("was deleted", number)
    restarts_after_a_kill(sup, "a")
    before = identities(sup)
    assert "already running" in sup.cli("run", code=1).stderr
    with RequestLoad(port) as load:
        sup.crash()
        assert identities(sup.start()) == before
        sup.cli("upgrade", "web")
    assert load.failures == []


def test_a_second_supervisor_is_refused_though_the_folder_has_gone(lc):
    sup = lc.start(ONE, socket=lc.dir / "run/s")
    pid = sup.wait_ready("a")["pid"]
    # Nothing tells the supervisor of this.
    (lc.dir / "run").rename(lc.dir / "moved")
    assert f"(pid {sup.pid})" in sup.cli("run", code=1).stderr
    assert sup.instance("a")["pid"] == pid


def test_a_client_has_a_wrapper_make_its_socket_again(lc):
    sup = lc.wrap("--", "sleep", "1000", socket=lc.dir / "run/s")
    pid = sup.wait_ready("sleep")["pid"]
    shutil.rmtree(lc.dir / "run")
    assert sup.instance("sleep")["pid"] == pid


@pytest.mark.parametrize("command", ["run", "shutdown"])
def test_the_keeper_has_state_that_was_deleted_after_a_crash(lc, command):
    port = lc.port()
    sup = lc.start(f"[service web]\ncommand = http-server\nlisten = 127.0.0.1:{port}\n",
                   socket=lc.dir / "run/s")
    sup.wait_ready("web")
    before = identities(sup)
    sup.crash()
    shutil.rmtree(lc.dir / "run")
    if command == "run":
        assert identities(sup.start()) == before
    sup.cli("shutdown")
    wait_for(lambda: not lc.processes(), "the end of the service and of every keeper")


@pytest.mark.parametrize("spoil", [lambda sup: None, lambda sup: sup.write_config(TYPO),
                                   lambda sup: sup.config.unlink()],
                         ids=["sound", "typo", "deleted"])
def test_shutdown_finishes_after_any_number_of_crashes(lc, spoil):
    sup = lc.start("""
        [service db]
        command = sleep 1000
        env = WORD=secret
        on_shutdown = sh -c 'echo db $WORD >> hooks'
        [service app]
        command = sleep 1001
        needs = db
        on_shutdown = sh -c 'echo app >> hooks; until [ -e go ]; do sleep .02; done'
        grace = 1m
    """)
    sup.wait_ready("app")
    sup.cli("shutdown", "--no-wait")
    read_when_written(lc.dir / "hooks")
    sup.crash()
    spoil(sup)
    for _ in range(3):
        cleaner = sup.cli_background("shutdown")
        assert any("took over" in line for line in cleaner.stdout)
        kill_and_wait(cleaner.pid)
    lc.write("go", "")
    sup.cli("shutdown")
    assert (lc.dir / "hooks").read_text() == "app\ndb secret\n"
    wait_for(lambda: not lc.processes(), "the keeper's end")
