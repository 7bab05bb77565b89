"""A stop reaches all that a service has started, and nothing else, with no cgroups."""
import contextlib
import os
import signal
import sys

import pytest

from harness import alive, needs_program, needs_root, proc_status, read_when_written, wait_for

ESCAPES = {
    "child": "puppet -n $1 &",
    "setsid": "setsid puppet -n $1 &",
    "double fork": "(setsid sh -c \"puppet -n $1 &\" &)",
    "empty environment": "(setsid env -i JOURNAL=$JOURNAL $(command -v puppet) -n $1 &)",
}


@pytest.mark.parametrize("user", [None, pytest.param("nobody", marks=needs_root)])
@pytest.mark.parametrize("escape", ESCAPES)
def test_workers_are_gone_after_terminate_and_others_are_untouched(lc, escape, user):
    lc.script("service", f"{ESCAPES[escape]}\nexec idle")
    sup = lc.start("""
        [service web]
        command = ./service mine
        grace = 1h
        [service other]
        command = ./service theirs
    """, user=user)
    mine, theirs = lc.journal.wait("mine start").pid, lc.journal.wait("theirs start").pid
    sup.cli("terminate", "web")
    assert not alive(mine) and alive(theirs)
    assert lc.journal.events("TERM") == ["mine TERM"]


def test_a_worker_gets_the_rest_of_the_grace_after_the_main_process(lc):
    sup = lc.start("[service web]\ncommand = sh -c 'puppet -n worker -l 1000 & exec puppet'\n")
    lc.journal.wait("worker start")
    lc.journal.wait("web start")
    sup.cli("terminate", "web")
    assert lc.journal.events("start", "TERM", "exit")[2:] == \
        ["web TERM", "web exit", "worker TERM", "worker exit"]


def test_a_worker_that_ignores_term_keeps_the_service_stopping_until_the_deadline(lc):
    sup = lc.start("""
        [service web]
        command = sh -c 'setsid puppet -n worker -e 0 & exec idle'
        grace = 1h
    """)
    worker = lc.journal.wait("worker start").pid
    sup.cli("terminate", "web", "--no-wait")
    lc.journal.wait("worker TERM")
    assert sup.instance("web")["state"] == "stopping"
    sup.cli("terminate", "web", "--grace", "200ms", code=124)
    assert not alive(worker)


def test_what_a_crash_left_behind_is_gone_before_the_restart(lc):
    sup = lc.start("[service web]\ncommand = sh -c 'setsid puppet -n worker -l 200 & exec idle'\n")
    lc.journal.wait("worker start")
    sup.cli("signal", "KILL", "web")
    lc.journal.wait("worker start", 2)
    assert lc.journal.events("start", "TERM", "exit") == \
        ["worker start", "worker TERM", "worker exit", "worker start"]


def test_what_a_hook_leaves_behind_is_stopped_too(lc):
    sup = lc.start("""
        [service web]
        command = idle
        on_shutdown = sh -c 'setsid sleep 600 & echo $! > stray'
        grace = 1h
    """)
    sup.wait_ready("web")
    sup.cli("terminate", "web")
    assert not alive(int((lc.dir / "stray").read_text()))


def test_workers_that_keep_forking_do_not_outrun_the_kill(lc):
    lc.script("breed", """
        trap '' TERM
        puppet -o
        for n in $(seq 300); do setsid sleep 600 & sleep 0.002; done
        wait
    """)
    sup = lc.start("[service web]\ncommand = ./breed\ngrace = 200ms\n")
    lc.journal.wait("web exit")
    sup.cli("terminate", "web", code=124)
    assert lc.processes("sleep") == lc.processes("breed") == []


def test_a_stop_does_not_signal_what_a_worker_starts_to_clean_up(lc):
    lc.script("worker", """
        trap 'puppet -o -n cleanup -g go; exit' TERM
        puppet -o -n worker
        while :; do sleep 0.01; done
    """)
    sup = lc.start("[service web]\ncommand = sh -c './worker & exec idle'\ngrace = 1h\n"
                   "[service other]\ncommand = idle\n")
    lc.journal.wait("worker exit")
    sup.cli("terminate", "web", "--no-wait")
    lc.journal.wait("cleanup start")
    sup.cli("restart", "other")
    lc.write("go", "")
    sup.wait_state("web", "stopped")
    assert lc.journal.count("cleanup TERM") == 0


def test_stop_group_signals_every_process_at_once_and_once(lc):
    lc.script("service", """
        puppet -n child -e 0 &
        (setsid puppet -n orphan -e 0 &)
        exec puppet -e 0
    """)
    sup = lc.start("[service web]\ncommand = ./service\nstop_group = yes\ngrace = 1h\n")
    names = ["child", "orphan", "web"]
    pids = [lc.journal.wait(f"{name} start").pid for name in names]
    sup.cli("terminate", "web", "--no-wait")
    for name in names:
        lc.journal.wait(f"{name} TERM")
    os.kill(pids[-1], signal.SIGKILL)
    sup.cli("terminate", "web", "--grace", "200ms", code=124)
    assert sorted(lc.journal.events("TERM")) == [f"{name} TERM" for name in names]


# PAM resets the limit that marks a service, and su gives its command a session of its own.
SU = {
    "worker": "su nobody -s /bin/sh -c '{worker} & wait'",
    "login": "su -l nobody -s /bin/sh -c '{worker} & wait'",
    "runuser": "runuser -u nobody -- sh -c 'setsid {worker} & wait'",
    "daemon": "su nobody -s /bin/sh -c 'setsid {worker} >/dev/null 2>&1 &'; exec idle",
    "login daemon": "su -l nobody -s /bin/sh -c 'setsid {worker} >/dev/null 2>&1 &'; exec idle",
}
LIKE_DOCKER = ["setpriv", "--bounding-set=-sys_nice,-sys_ptrace,-sys_resource,-sys_admin"]


def start_through_su(lc, how, prefix=()):
    """Returns the supervisor, the worker of `web`, and that of `other`."""
    worker = f"env JOURNAL={lc.journal.path} {lc.program('puppet')} -n '$1'"
    lc.script("service", SU[how].format(worker=worker))
    sup = lc.start("""
        [service web]
        command = ./service mine
        grace = 1h
        restart = never
        [service other]
        command = ./service theirs
    """, prefix=prefix)
    pids = [lc.journal.wait(f"{name} start").pid for name in ("mine", "theirs")]
    for pid in pids:
        lc.cleanups.callback(kill_and_close, os.pidfd_open(pid))
    return sup, *pids


def kill_and_close(pidfd):
    with contextlib.suppress(ProcessLookupError):
        signal.pidfd_send_signal(pidfd, signal.SIGKILL)
    os.close(pidfd)


@needs_root
@needs_program("su")
@pytest.mark.parametrize("how, prefix", [*((how, []) for how in SU),
                                         ("login", LIKE_DOCKER), ("daemon", LIKE_DOCKER)])
def test_what_su_started_is_gone_after_a_crash_of_the_service(lc, how, prefix):
    sup, mine, theirs = start_through_su(lc, how, prefix)
    if "wait" in SU[how]:
        os.kill(int(proc_status(mine)["PPid"]), signal.SIGKILL)
    else:
        sup.cli("signal", "KILL", "web")
    sup.wait_state("web", "failed")
    assert not alive(mine) and alive(theirs)
    sup.cli("kill", "other")
    assert not alive(theirs)


@needs_root
@needs_program("su")
def test_what_su_started_is_stopped_after_a_takeover(lc):
    sup, mine, theirs = start_through_su(lc, "login")
    sup.crash()
    sup.start()
    sup.cli("terminate", "web")
    assert not alive(mine) and alive(theirs)
    os.kill(int(proc_status(theirs)["PPid"]), signal.SIGKILL)
    wait_for(lambda: not alive(theirs), "the worker of a service that has crashed to be stopped")


@needs_root
@needs_program("su")
def test_an_orphan_with_no_mark_at_all_ends_with_the_supervisor(lc):
    sup, mine, theirs = start_through_su(lc, "login daemon", LIKE_DOCKER)
    sup.cli("shutdown")
    sup.wait_exit()
    assert not alive(mine) and not alive(theirs)


DAEMON = """
import os, signal, sys, time
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
if os.fork():
    os._exit(0)
while True:
    with open("pid.new", "w") as file:
        print(os.getpid(), file=file)
    os.rename("pid.new", "pid")
    signal.sigwait([signal.SIGUSR2])
    parent = os.getpid()
    if successor := os.fork():
        while sys.argv[1] == "before" and int(open("pid").read()) != successor:
            time.sleep(0.005)
        os._exit(0)
    while sys.argv[1] == "after" and os.getppid() == parent:
        time.sleep(0.005)
"""


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_successor_that_rewrites_the_pid_file_is_followed(lc, when):
    lc.write("daemon.py", DAEMON)
    sup = lc.start(f"""
        [service web]
        type = forking
        pid_file = pid
        command = {sys.executable} daemon.py {when}
    """)
    pid = sup.wait_ready("web")["pid"]
    for _ in range(3):
        os.kill(pid, signal.SIGUSR2)
        pid = sup.wait_until("web", lambda entry, old=pid: entry["pid"] != old)["pid"]
        assert pid == int(read_when_written(lc.dir / "pid", 1))
    assert sup.instance("web")["restarts"] == 0
    os.kill(pid, signal.SIGKILL)
    sup.wait_until("web", lambda entry: entry["restarts"] == 1)


@needs_root
def test_a_signal_that_is_denied_is_reported_as_that(lc):
    sup = lc.start("[service web]\ncommand = idle\nuser = nobody\n",
                   prefix=["setpriv", "--bounding-set=-kill"])
    pid = sup.wait_ready("web")["pid"]
    sup.cli("terminate", "web", "--no-wait")
    sup.wait_output("lacks CAP_KILL")
    os.kill(pid, signal.SIGKILL)
    sup.wait_state("web", "stopped")
