"""`reexec` replaces the supervisor's binary under running services."""
import os
import shutil

import pytest

from harness import RequestLoad, descriptors, needs_namespaces, wait_for
from harness.crashing import identities, keeper_of


def install(lc, source):
    shutil.copy(source, lc.dir / "next")
    (lc.dir / "next").rename(lc.dir / "installed")
    return lc.dir / "installed"


def running_inode(sup):
    return os.stat(f"/proc/{sup.pid}/exe").st_ino


@pytest.mark.parametrize("pid1", [False, pytest.param(True, marks=needs_namespaces)])
def test_services_go_on_under_the_new_binary(lc, pid1):
    port = lc.port()
    binary = install(lc, lc.lastcall)
    sup = lc.start(f"""
        [service web]
        command = http-server
        listen = 127.0.0.1:{port}
        [service job]
        command = sh -c 'until [ -e go ]; do sleep .02; done; ulimit -n; exit 7'
        restart = never
    """, binary=binary, pid1=pid1, rlimits={"nofile": (512, 2048)})
    sup.wait_ready("web", "job")
    before = identities(sup)
    with RequestLoad(port) as load:
        for _ in range(3):
            install(lc, lc.lastcall)
            sup.cli("reexec")
            assert running_inode(sup) == binary.stat().st_ino
        assert identities(sup) == before
        sup.cli("upgrade", "web")
    assert load.failures == []
    lc.write("go", "")
    assert sup.wait_state("job", "failed")["last_exit"]["code"] == 7
    sup.cli("start", "job")
    sup.wait_output("| 512", 2)


def test_descriptors_do_not_pile_up_and_a_crash_is_still_survived(lc):
    sup = lc.start(f"[service web]\ncommand = http-server\nlisten = 127.0.0.1:{lc.port()}\n")
    pid = sup.wait_ready("web")["pid"]
    sup.cli("reexec")
    sup.status()
    count = len(descriptors(sup.pid))
    for _ in range(5):
        sup.cli("reexec")
    wait_for(lambda: len(descriptors(sup.pid)) <= count, "the client's connection to close")
    assert lc.processes("lastcall-keeper") == [keeper_of(sup)]
    sup.crash()
    assert sup.start().wait_ready("web")["pid"] == pid


@pytest.mark.parametrize("spoil, words", [
    (lambda lc: install(lc, shutil.which("true")), "did not accept"),
    (lambda lc: (lc.dir / "installed").unlink(), "No such file"),
    (lambda lc: lc.write("lastcall.ini", "[service a]\ncomand = x\n"), "lastcall.ini:2"),
], ids=["another program", "no binary", "a faulty config"])
def test_nothing_changes_if_the_new_binary_cannot_take_over(lc, spoil, words):
    sup = lc.start("[service a]\ncommand = sleep 1000\n", binary=install(lc, lc.lastcall))
    sup.wait_ready("a")
    before = identities(sup), running_inode(sup)
    spoil(lc)
    assert words in sup.cli("reexec", code=1).stderr
    assert (identities(sup), running_inode(sup)) == before


def test_a_wrapper_keeps_its_command(lc):
    sup = lc.wrap("--", "sh", "-c", "until [ -e go ]; do sleep .02; done; exit 9", socket=True)
    sup.wait_ready("sh")
    sup.cli("reexec")
    lc.write("go", "")
    assert sup.wait_exit() == 9
