"""Under qemu-user and gVisor, which lack subreapers and some ways of making a process."""
import platform

import pytest

from harness import SANITIZED, needs_program, needs_root

pytestmark = pytest.mark.skipif(SANITIZED, reason="the sanitizers need a real kernel")

QEMU = f"qemu-{platform.machine()}"
GVISOR = ["runsc", "--root", "runsc", "--network=none", "--ignore-cgroups", "do"]
# What goes before the whole script, and before each run of the supervisor in it.
EMULATORS = [
    pytest.param([], QEMU, marks=needs_program(QEMU), id="qemu-user"),
    pytest.param(GVISOR, "", marks=[needs_program("runsc"), needs_root], id="gVisor"),
]


def run_script(lc, sandbox, script):
    """Returns the lines of its output."""
    return lc.run(*sandbox, "sh", "-c", f"cd {lc.dir}\n{script}", input="").stdout.splitlines()


@pytest.mark.parametrize("sandbox, emulator", EMULATORS)
def test_the_wrapper_runs_a_command_or_says_why_not(lc, sandbox, emulator):
    lines = run_script(lc, sandbox, f"""
        {emulator} {lc.lastcall} run -- sh -c 'exit 7'; echo $?
        {emulator} {lc.lastcall} run -- ./missing 2>&1; echo $?
    """)
    assert (lines[0], lines[2]) == ("7", "127")
    assert "cannot run ./missing: No such file" in lines[1]


@pytest.mark.parametrize("sandbox, emulator", EMULATORS)
def test_services_get_ready_and_stop_with_all_that_they_started(lc, sandbox, emulator):
    lc.script("service", """
        (setsid sh -c 'trap "echo daemon stopped > fate; exit" TERM; touch up
                       while :; do sleep 0.05; done' >/dev/null 2>&1 &)
        exec sleep 600
    """)
    lc.write("app.ini", """
        [service web]
        command = ./service
        ready = exec test -e up
        on_shutdown = sh -c 'echo hooked > hooked'
    """)
    lines = run_script(lc, sandbox, f"""
        {emulator} {lc.lastcall} -s sock run -c app.ini >console 2>&1 &
        until {lc.lastcall} -s sock wait web --for ready >/dev/null 2>&1; do sleep 0.02; done
        {lc.lastcall} -s sock terminate web >/dev/null; echo $?
        cat fate hooked
        kill $!; wait $!; echo $?
    """)
    assert lines == ["0", "daemon stopped", "hooked", "0"]
