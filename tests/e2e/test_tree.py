"""A stop reaches all that a service has started, and nothing else, with no cgroups."""
import pytest

from harness import alive, needs_root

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
