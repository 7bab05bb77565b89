"""`lastcall run -- CMD`, in the place of tini."""
import os
import signal
import socket
import time

import pytest

from harness import (Terminal, alive, children, descriptors, http_get, needs_root, proc_status,
                     refuses, wait_for)

CTRL_C, CTRL_Z = "\x03", "\x1a"


def wrap_puppet(lc, *options, arguments=(), **settings):
    sup = lc.wrap(*options, "--", "puppet", "-n", "cmd", *arguments, **settings)
    return sup, lc.journal.wait("cmd start").pid


@pytest.mark.parametrize("command, code", [
    (["true"], 0), (["sh", "-c", "exit 42"], 42), (["sh", "-c", "exit 255"], 255),
    (["sh", "-c", "kill -KILL $$"], -signal.SIGKILL),
    (["sh", "-c", "kill -TERM $$"], -signal.SIGTERM), (["sh", "-c", "exit 143"], 143),
    (["sh", "-c", "ulimit -c 0; kill -SEGV $$"], -signal.SIGSEGV)])
def test_it_exits_as_the_command_did_and_adds_no_output(lc, command, code):
    result = lc.cli("run", "--", *command, code=code)
    assert (result.stdout, result.stderr) == ("", "")


@pytest.mark.parametrize("command, code", [
    ("no-such-program", 127), ("./missing", 127), ("./data", 126), ("/tmp", 126)])
def test_a_command_that_cannot_run(lc, command, code):
    lc.write("data", "")
    assert command in lc.cli("run", "--", command, code=code).stderr


def test_words_streams_and_folder_are_the_commands_own(lc):
    words = ["$HOME", "a  b", "", "it's", ";", "#", "--grace", "%s", "é"]
    script = 'pwd; cat; printf "[%s]" "$@"; printf oops >&2'
    result = lc.cli("run", "--", "sh", "-c", script, "sh", *words, input="typed\n")
    assert result.stdout == f"{lc.dir}\ntyped\n" + "".join(f"[{word}]" for word in words)
    assert result.stderr == "oops"


def test_the_streams_are_not_copied_through_a_pipe(lc):
    sup, pid = wrap_puppet(lc)
    assert [descriptors(pid)[fd] for fd in (1, 2)] == [str(sup.console)] * 2


@pytest.mark.parametrize("name", ["HUP", "QUIT", "USR1", "USR2", "WINCH", "ALRM", "PIPE", "CONT"])
def test_other_signals_are_forwarded(lc, name):
    sup, _ = wrap_puppet(lc)
    sup.signal(signal.Signals[f"SIG{name}"])
    lc.journal.wait(f"cmd {name}")
    sup.signal(signal.SIGRTMIN + 3)
    lc.journal.wait("cmd REALTIME")
    assert lc.journal.events() == ["cmd start", f"cmd {name}", "cmd REALTIME"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_term_and_int_reach_the_command_after_the_hook(lc, number):
    sup, _ = wrap_puppet(lc, "--on-shutdown", "puppet -o -n hook",
                         arguments=["-e", int(number), "-x", 9])
    sup.signal(number)
    assert sup.wait_exit() == 9
    assert lc.journal.events()[1:] == \
        ["hook start", "hook exit", f"cmd {number.name[3:]}", "cmd exit"]


def test_a_command_that_ignores_term_is_killed_at_the_deadline(lc):
    sup, pid = wrap_puppet(lc, "--grace", "400ms", arguments=["-e", 0])
    began = time.monotonic()
    sup.signal(signal.SIGTERM)
    assert sup.wait_exit() == -signal.SIGKILL
    assert time.monotonic() - began >= 0.4
    assert not alive(pid)


def test_what_the_command_leaves_behind_is_stopped(lc):
    sup = lc.wrap("--", "sh", "-c", "(setsid puppet -n worker &); puppet -o -n cmd -g go -x 3")
    lc.journal.wait("worker start")
    lc.write("go", "")
    assert sup.wait_exit() == 3
    assert lc.journal.count("worker exit") == 1


def test_keys_are_options(lc):
    port, endpoint = lc.port(), lc.port()
    sup = lc.wrap("--listen", f"127.0.0.1:{port}", "--http", f"127.0.0.1:{endpoint}", "--env",
                  "WHO=me", "--", "sh", "-c", "exec http-server $WHO")
    wait_for(lambda: not refuses(endpoint) and http_get(endpoint, "/ready")[0] == 200)
    assert http_get(port)[1].startswith("me ")
    sup.signal(signal.SIGTERM)
    assert sup.wait_exit() == -signal.SIGTERM


def test_it_has_no_control_socket_unless_given_one(lc):
    sup, _ = wrap_puppet(lc)
    assert not [target for target in descriptors(sup.pid).values() if "socket" in target]


def test_it_takes_commands_on_a_socket(lc):
    sup, pid = wrap_puppet(lc, socket=True)
    assert [entry["pid"] for entry in sup.status()["services"]] == [pid]
    sup.cli("restart", "--all")
    lc.journal.wait("cmd start", 2)
    sup.cli("shutdown")
    assert sup.wait_exit() == 0


@needs_root
def test_it_drops_privileges(lc):
    assert lc.cli("run", "--user", "nobody", "--", "id", "-un").stdout == "nobody\n"


def test_an_interactive_command_has_the_terminal_and_gets_ctrl_c(lc):
    script = "read word; echo got-$word; exec puppet -n cmd -e 0"
    terminal = Terminal(lc, lc.lastcall, "run", "--", "sh", "-c", script)
    terminal.type("this\n")
    terminal.expect("got-this")
    pid = lc.journal.wait("cmd start").pid
    assert os.tcgetpgrp(terminal.master) == os.getpgid(pid) != os.getpgid(terminal.process.pid)
    for count in (1, 2):
        terminal.type(CTRL_C)
        lc.journal.wait("cmd INT", count)
    os.kill(pid, signal.SIGKILL)
    assert terminal.wait_exit() == -signal.SIGKILL
    assert lc.journal.events() == ["cmd start", "cmd INT", "cmd INT"]


def test_ctrl_z_suspends_the_job_and_fg_resumes_it(lc):
    terminal = Terminal(lc, "bash", "--norc", "--noediting", "-i",
                        env={"PS1": "prompt> ", "HISTFILE": "/dev/null"})
    terminal.type(f"{lc.lastcall} run -- sed -u s/in/out/\n")
    terminal.type("in-1\n")
    terminal.expect("out-1")
    terminal.type(CTRL_Z)
    terminal.expect("Stopped")
    terminal.expect("prompt> ")
    assert {proc_status(pid)["State"][0] for pid in lc.processes("s/in/out/")} == {"T"}
    terminal.type("fg\n")
    terminal.type("in-2\n")
    terminal.expect("out-2")
    terminal.type(CTRL_C)
    terminal.expect("prompt> ")
    terminal.type("exit $?\n")
    assert terminal.wait_exit() == 128 + signal.SIGINT


def test_the_terminal_is_given_back_to_a_script(lc):
    script = f"{lc.lastcall} run -- true; echo back; read word; echo got-$word"
    terminal = Terminal(lc, "sh", "-c", script)
    terminal.expect("back")
    terminal.type("this\n")
    terminal.expect("got-this")
    assert terminal.wait_exit() == 0


def test_a_background_job_does_not_take_the_terminal(lc):
    terminal = Terminal(lc, "sh", "-mc", f"{lc.lastcall} run -- puppet -n cmd & wait")
    pid = lc.journal.wait("cmd start").pid
    assert os.tcgetpgrp(terminal.master) == terminal.process.pid
    os.kill(pid, signal.SIGTERM)
    assert terminal.wait_exit() == 0


@pytest.mark.parametrize("script, code", [("exit 143", 0), ("kill -TERM $$", 0), ("exit 7", 7)])
def test_a_success_code_is_exit_0(lc, script, code):
    lc.cli("run", "--success-codes", "143", "--", "sh", "-c", script, code=code)


@pytest.mark.parametrize("arguments, code", [
    ("idle", -signal.SIGINT), (f"puppet -e {int(signal.SIGINT)} -x 5", 5)])
def test_ctrl_c_ends_a_wrapper_that_restarts(lc, arguments, code):
    script = f"test -e crashed || {{ touch crashed; exit 1; }}; echo up; exec {arguments}"
    terminal = Terminal(lc, lc.lastcall, "run", "--restart", "always", "--", "sh", "-c", script)
    terminal.expect("up")
    if "puppet" in arguments:
        lc.journal.wait("sh start")
    wait_for(lambda: len(children(terminal.process.pid)) == 2, "the process that sees Ctrl-C")
    terminal.type(CTRL_C)
    assert terminal.wait_exit() == code


@pytest.mark.parametrize("name", ["HUP", "INT"])
def test_an_ignored_signal_does_nothing(lc, name):
    sup = lc.wrap("--on-shutdown", "touch stopped", "--", "sh", "-c",
                  "trap 'exit 3' USR1; echo up; while sleep 0.01; do :; done",
                  prefix=["env", f"--ignore-signal={name}"])
    sup.wait_output("up")
    sup.signal(signal.Signals[f"SIG{name}"])
    sup.signal(signal.SIGUSR1)
    assert sup.wait_exit() == 3
    assert not (lc.dir / "stopped").exists()


def test_a_lock_that_it_was_started_with_lasts(lc):
    script = 'exec 200>lock; flock 200; exec "$0" run -- flock -n -E 9 lock true'
    lc.run("bash", "-c", script, lc.lastcall, code=9)


@pytest.mark.parametrize("restart, kept", [("never", False), ("always", True)])
def test_a_passed_socket_is_kept_only_for_a_restart(lc, restart, kept):
    port = lc.port()
    script = "test -S /dev/fd/3 && exec puppet 3<&-"
    activate = ["sh", "-c", 'export LISTEN_PID=$$ LISTEN_FDS=1; exec "$@" 3<&0 </dev/null', "sh"]
    with socket.create_server(("127.0.0.1", port)) as listener:
        sup = lc.wrap("--restart", restart, "--", "sh", "-c", script, prefix=activate,
                      stdin=listener)
    pid = lc.journal.wait("sh start").pid
    if kept:
        os.kill(pid, signal.SIGKILL)
        lc.journal.wait("sh start", 2)
    wait_for(lambda: refuses(port) != kept, "the listener to close")
    assert sup.running()


def test_a_child_that_it_was_started_with_is_left_alone(lc):
    script = 'setsid puppet -n older & until test -e go; do sleep 0.01; done; exec "$0" run -- true'
    wrapper = lc.spawn("sh", "-c", script, lc.lastcall)
    pid = lc.journal.wait("older start").pid
    lc.write("go", "")
    assert wrapper.wait() == 0
    assert lc.journal.events() == ["older start"]
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not alive(pid))
