"""What lastcall 0.1.0 left is taken over: its state, its keeper and its relays."""
import fcntl
import itertools
import os
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, SOURCE, KeepAliveLoad, RequestLoad, alive, refuses, wait_for
from harness.crashing import identities, install, keeper_of, kill_and_wait, state_folder

COMMIT = "4ff22e0"
PROGRAMS = ["cmd/lastcall/lastcall", "cmd/lastcall-relay/lastcall-relay"]
FIXTURE = Path(__file__).parent / "version1"
HEADER_SIZE = 544


@pytest.fixture(scope="module")
def version1():
    """Its build folder. It is built once from this repository's history, beside our builds."""
    archive = subprocess.run(["sh", "-c", f"git archive {COMMIT}"], cwd=SOURCE, capture_output=True)
    if archive.returncode != 0:
        pytest.skip("needs the repository's history")
    root = BUILD.parent / "version1"
    root.mkdir(exist_ok=True)
    with open(root / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (root / "build/build.ninja").exists():
            subprocess.run(["tar", "-x"], cwd=root, input=archive.stdout, check=True)
            subprocess.run(["meson", "setup", "--buildtype=plain", "-Dwerror=false", "build"],
                           cwd=root, check=True)
        subprocess.run(["ninja", "-j2", "-C", "build", *PROGRAMS], cwd=root, check=True)
    return root / "build"


def install_version1(lc, version1):
    shutil.copy(version1 / PROGRAMS[1], lc.dir)
    return install(lc, version1 / PROGRAMS[0])


def hand_over(lc, sup, how):
    install(lc, lc.lastcall)
    if how == "reexec":
        sup.cli("reexec")
    else:
        sup.crash()
        sup.start()


@pytest.mark.parametrize("how", ["reexec", "crash"])
def test_services_are_handed_over_under_load(lc, version1, how):
    direct, relayed, stopped = lc.port(), lc.port(), lc.port()
    lc.write("web.env", "FILED=1\n")
    sup = lc.start(f"""
        [service direct]
        command = http-server
        listen = 127.0.0.1:{direct}
        instances = 2
        env = A=1
        env_file = web.env
        limit = nofile 512
        [service relayed]
        command = http-server
        listen = 127.0.0.1:{relayed}
        handoff = http
        health = http /
        log = relayed.log
        [service stopped]
        command = http-server
        listen = 127.0.0.1:{stopped}
        [service talker]
        command = sh -c 'until [ -e go ]; do sleep .02; done; echo still heard; exec idle'
    """, binary=install_version1(lc, version1))
    sup.wait_ready("direct", "relayed", "stopped", "talker")
    sup.cli("terminate", "stopped")
    before, keeper, relays = identities(sup), keeper_of(sup), lc.processes("lastcall-relay")
    assert len(relays) == 1
    with RequestLoad(direct) as first, KeepAliveLoad(relayed) as second:
        hand_over(lc, sup, how)
        first.wait_more()
        second.wait_more()
        assert identities(sup) == before
        assert lc.processes("lastcall-relay") == relays
        assert "nothing has changed" in sup.cli("reload").stdout
        wait_for(lambda: not alive(keeper), "the old keeper's end")
        sup.crash()
        assert identities(sup.start()) == before
        sup.cli("upgrade", "--soak=0", "direct", "relayed")
        first.wait_more()
        second.wait_more()
    assert first.failures == second.failures == []
    assert {entry["generation"] for entry in sup.instances("direct") + sup.instances("relayed")} \
        == {2}
    assert not alive(relays[0])
    assert refuses(stopped)
    lc.write("go", "")
    sup.wait_output("| still heard")
    sup.cli("start", "stopped")
    sup.cli("terminate", "direct")
    assert refuses(direct)


def test_only_what_has_changed_is_replaced(lc, version1):
    config = "[service kept]\ncommand = sleep 1000\n[service edited]\ncommand = sleep %d\n"
    lc.write("app/lastcall.ini", config % 1001)
    (lc.dir / "launch").mkdir()
    # Version 1 kept the `..` in the paths that it took from the config's.
    sup = lc.launch("-c", "../app/lastcall.ini", cwd=lc.dir / "launch",
                    binary=install_version1(lc, version1))
    kept = sup.wait_ready("edited", "kept")["pid"]
    lc.write("app/lastcall.ini", config % 1002 + "soak = 0\n")
    hand_over(lc, sup, "crash")
    sup.wait_until("edited", lambda entry: (entry["generation"], entry["state"]) == (2, "ready"))
    assert sup.instance("kept")["pid"] == kept
    kill_and_wait(kept)
    sup.wait_until("kept", lambda entry: (entry["restarts"], entry["state"]) == (1, "ready"))
    assert lc.processes("sleep 1001") == []


def test_an_upgrade_under_way_is_finished(lc, version1):
    port = lc.port()
    lc.write("go", "")
    sup = lc.start(f"""
        [service web]
        command = sh -c 'until [ -e go ]; do sleep .02; done; exec http-server'
        listen = 127.0.0.1:{port}
        instances = 2
    """, binary=install_version1(lc, version1))
    sup.wait_ready("web")
    (lc.dir / "go").unlink()
    with RequestLoad(port) as load:
        sup.cli("upgrade", "web", "--no-wait")
        wait_for(lambda: len(sup.instances("web")) == 3, "the new instance")
        hand_over(lc, sup, "reexec")
        lc.write("go", "")
        sup.wait_until("web", lambda entry: (entry["generation"], entry["state"]) == (2, "ready"))
    assert load.failures == []
    assert len(lc.processes("http-server")) == 2


@pytest.mark.parametrize("how", ["reexec", "crash"])
def test_a_wrapped_command_is_handed_over(lc, version1, how):
    sup = lc.wrap("--", "sleep", "1000", socket=True, binary=install_version1(lc, version1))
    pid = sup.wait_ready("sleep")["pid"]
    hand_over(lc, sup, how)
    assert sup.wait_ready("sleep")["pid"] == pid


def test_a_crash_at_any_step_of_the_conversion_loses_nothing(lc, version1):
    port = lc.port()
    for step in itertools.count(1):
        sup = lc.start(f"[service web]\ncommand = http-server\nlisten = 127.0.0.1:{port}\n"
                       "[service other]\ncommand = idle\n", binary=install_version1(lc, version1))
        sup.wait_ready("web", "other")
        before = identities(sup)
        sup.crash()
        install(lc, lc.lastcall)
        sup.env = {"LD_PRELOAD": lc.program("crash-at.so"), "CRASH_AT": step}
        sup.start(wait=False)
        wait_for(lambda: not sup.running() or sup.answers(), "its crash or its socket")
        survived, sup.env = sup.running(), None
        if not survived:
            assert sup.process.returncode == -signal.SIGKILL
            sup.start()
        assert identities(sup) == before
        sup.cli("shutdown")
        wait_for(lambda: not lc.processes(), "every keeper's end")
        if survived:
            break
    assert step > 5


def epoch():
    boot = Path("/proc/sys/kernel/random/boot_id").read_bytes()[:36]
    init_born = int(Path("/proc/1/stat").read_text().rsplit(")", 1)[1].split()[19])
    return boot + struct.pack("=IQ", init_born, os.stat("/proc/self/ns/pid").st_ino)


def test_the_state_that_version_1_wrote_is_read(lc):
    sup = lc.start((FIXTURE / "lastcall.ini").read_text())
    sup.cli("shutdown")
    folder = state_folder(sup)
    folder.mkdir(0o700)
    for name in ("supervisor", "slots", "services", "listeners", "output"):
        shutil.copy(FIXTURE / name, folder)
        (folder / name).chmod(0o600)
    with open(folder / "supervisor", "r+b") as head:
        os.pwrite(head.fileno(), epoch(), HEADER_SIZE + 32)
        os.pwrite(head.fileno(), bytes(sup.config), HEADER_SIZE + 96)
    sup.start().wait_ready("worker")
    wait_for(lambda: not sup.instances("removed"), "the removal")
    assert [(name, index, state, generation, restarts)
            for name, index, state, _, generation, restarts in identities(sup)] == [
        ("once", 0, "done", 1, 0), ("broken", 0, "failed", 1, 0), ("worker", 0, "ready", 3, 2),
        ("paused", 0, "stopped", 2, 0), ("paused", 1, "stopped", 2, 0)]
    assert sup.instance("broken")["last_exit"]["code"] == 3
    assert not (folder / "services").exists()
