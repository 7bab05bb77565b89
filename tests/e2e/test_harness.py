"""The harness notices what it is there to notice."""
import os

from harness import RequestLoad, Sandbox, Terminal, alive, refuses, wait_for


def test_a_process_left_behind_is_a_fault_and_is_removed(build, monkeypatch):
    monkeypatch.setattr("harness.sandbox.LAST_EXIT_S", 0)
    sandbox = Sandbox(build)
    pid = int(sandbox.run("sh", "-c", "setsid env -i sleep 600 >&- 2>&- & echo $!").stdout)
    assert [fault.split()[:3] for fault in sandbox.close()] == [["left", "behind:", str(pid)]]
    wait_for(lambda: not alive(pid))


def test_a_sanitizer_report_is_a_fault(build):
    sandbox = Sandbox(build)
    (sandbox.reports / "report.1").write_text("a leak")
    sandbox.run("sh", "-c", "echo 'a.c:1:1: runtime error: overflow' >&2")
    assert sandbox.close() == ["a.c:1:1: runtime error: overflow", "a leak"]


def test_load_counts_answers_and_refusals(lc):
    port = lc.port()
    server = lc.spawn(lc.program("http-server"), env={"PORT": port})
    wait_for(lambda: not refuses(port))
    with RequestLoad(port) as load:
        load.wait_more()
        assert load.failures == []
        server.terminate()
        wait_for(lambda: load.refused)
    assert list(load.bodies) == [f"hello {server.pid}\n"]


def test_the_terminal_is_a_controlling_one(lc):
    terminal = Terminal(lc, "sh", "-c", "echo waiting; exec sleep 600")
    terminal.expect("waiting")
    assert os.tcgetpgrp(terminal.master) == terminal.process.pid
    terminal.type("\x03")
    assert terminal.wait_exit() == -2
