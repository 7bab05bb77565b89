"""`reexec` replaces the supervisor's binary under running services."""
import os
import shutil

import pytest

from harness import RequestLoad, descriptors, needs_namespaces, wait_for
from harness.crashing import identities, install, keeper_of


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
        sup.cli("upgrade", "--soak=0", "web")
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


def test_a_signal_at_the_parents_death_is_not_set_off(lc):
    sup = lc.start("[service a]\ncommand = setpriv --pdeathsig KILL sleep 1000\ninstances = 3\n")
    sup.wait_ready("a")
    for index in range(3):
        wait_for(lambda: len(lc.processes("setpriv")) == 0, "the signal to be asked for")
        before = identities(sup)
        sup.cli("reexec")
        sup.cli("reexec")
        assert identities(sup) == before
        sup.cli("restart", f"a:{index}")


@pytest.mark.parametrize("fate", [["rm", "-r", "launch"], ["mv", "launch", "app/moved"]])
def test_the_launch_folder_may_go(lc, fate):
    lc.write("app/lastcall.ini", "[service a]\ncommand = sleep 1000\n")
    install(lc, lc.lastcall)
    (lc.dir / "launch").mkdir()
    sup = lc.launch("-c", "../app/lastcall.ini", cwd=lc.dir / "launch", binary="../installed")
    pid = sup.wait_ready("a")["pid"]
    lc.run(*fate)
    sup.cli("reload")
    sup.cli("reexec")
    assert sup.instance("a")["pid"] == pid
    sup.cli("restart", "a")


def test_it_follows_a_switched_link_to_the_config(lc):
    lc.write("one/lastcall.ini", "[service a]\ncommand = sleep 1000\n")
    lc.write("two/lastcall.ini", "[service b]\ncommand = sleep 1000\n")
    current = lc.dir / "current"
    current.symlink_to("one")
    sup = lc.launch(cwd=current, env={"PWD": current})
    sup.wait_ready("a")
    lc.run("sh", "-c", "ln -sfn two current; rm -r one")
    sup.cli("reexec")
    sup.wait_ready("b")


def test_the_client_is_let_go_if_the_new_binary_dies(lc):
    sup = lc.start("[service a]\ncommand = sleep 1000\n", binary=install(lc, lc.lastcall))
    pid = sup.wait_ready("a")["pid"]
    install(lc, lc.script("dies", f'[ "$1" = check ] && exec {lc.lastcall} "$@"; exit 3'))
    sup.cli("reexec", code=5)
    assert sup.wait_exit() == 3
    install(lc, lc.lastcall)
    assert sup.start().instance("a")["pid"] == pid
