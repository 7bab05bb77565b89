"""As a container's init: PID 1 of a real pid namespace."""
import os
import signal

import pytest

from harness import alive, children, http_get, needs_namespaces, needs_root, scale, wait_for
from harness.supervisor import as_user

pytestmark = needs_namespaces

USERS = [None, pytest.param("nobody", marks=needs_root)]
# In the test's own mount namespace, which ends with it.
READ_ONLY = ["sh", "-c", """
    test $$ = 1 || exit
    for point in $(findmnt -rno TARGET | grep -v '^/proc'); do
        mount -o remount,bind,ro "$point" 2>/dev/null
    done
    ! touch probe 2>/dev/null && exec "$@"
""", "sh"]


def enter(sup):
    """A prefix like `docker exec`, which runs as the container's user."""
    credentials = [] if os.geteuid() == 0 else ["--user", "--preserve-credentials"]
    return ["nsenter", f"--target={sup.pid}", *credentials, "--pid", "--mount",
            *as_user(sup.user)]


@pytest.mark.parametrize("user", USERS)
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGQUIT])
def test_a_signal_from_outside_takes_the_five_steps(lc, user, number):
    sup = lc.start("[service web]\ncommand = puppet\non_shutdown = puppet -o -n hook\ngrace = 1h\n",
                   pid1=True, user=user)
    lc.journal.wait("web start")
    assert sup.status()["pid"] == 1
    sup.signal(number)
    assert sup.wait_exit() == 0
    assert lc.journal.events() == ["web start", "hook start", "hook exit", "web TERM", "web exit"]


def test_every_orphan_is_reaped(lc):
    orphans = f"for n in $(seq {scale(100, 5000)}); do (true &); done"
    sup = lc.start(f"[service web]\ncommand = sh -c '{orphans}; exec puppet'\n", pid1=True)
    lc.journal.wait("web start")
    lc.run(*enter(sup), "sh", "-c", orphans)
    wait_for(lambda: [alive(pid) for pid in children(sup.pid)] == [True], "only the service")


def test_an_orphan_of_no_service_is_asked_to_stop_before_the_end(lc):
    sup = lc.start("[service web]\ncommand = idle\n", pid1=True)
    lc.run(*enter(sup), "sh", "-c", "puppet -n visitor -l 100 >/dev/null 2>&1 &")
    lc.journal.wait("visitor start")
    sup.signal(signal.SIGTERM)
    assert sup.wait_exit() == 0
    assert lc.journal.events("start", "TERM", "exit") == \
        ["visitor start", "visitor TERM", "visitor exit"]


def test_a_daemonised_worker_gets_the_rest_of_the_grace(lc):
    sup = lc.wrap("--", "sh", "-c", "(setsid puppet -n worker -l 1000 &); exec puppet", pid1=True,
                  socket=True)
    lc.journal.wait("worker start")
    lc.journal.wait("sh start")
    sup.signal(signal.SIGTERM)
    assert sup.wait_exit() == 0
    assert lc.journal.events("exit") == ["sh exit", "worker exit"]


def test_the_containers_status_is_the_essential_services(lc):
    sup = lc.start("""
        [service main]
        command = puppet -o -x 42
        essential = yes
        [service helper]
        command = idle
        grace = 1h
    """, pid1=True, wait=False)
    assert sup.wait_exit() == 42


def test_a_restarted_container_starts_afresh(lc):
    sup = lc.start("""
        [service migrate]
        type = oneshot
        command = puppet -o
        [service web]
        command = idle
        needs = migrate
    """, pid1=True)
    sup.wait_ready("web")
    sup.cli("terminate", "web")
    sup.crash()
    sup.start()
    assert sup.wait_ready("web")["generation"] == 1
    assert lc.journal.count("migrate exit") == 2


@pytest.mark.parametrize("user", USERS)
def test_a_config_runs_on_a_read_only_root(lc, user):
    port = lc.port()
    sup = lc.start(f"""
        [service web]
        command = sh -c 'echo serving > /dev/stdout && exec http-server'
        listen = 127.0.0.1:{port}
        handoff = http
        on_shutdown = echo hook ran
        [service notifier]
        command = sh -c 'systemd-notify --ready; exec idle'
        ready = notify
    """, pid1=True, user=user, prefix=READ_ONLY, socket=None)

    def client(*arguments, **options):
        return lc.run(*enter(sup), lc.lastcall, "-c", sup.config, *arguments, **options)

    sup.wait_output("serving")
    client("wait", "--all", "--for", "ready")
    before = http_get(port)
    client("upgrade", "web")
    assert http_get(port) != before
    sup.signal(signal.SIGTERM)
    assert sup.wait_exit() == 0
    assert sup.output().count("hook ran") == 2


@pytest.mark.parametrize("user", USERS)
def test_the_wrapper_runs_on_a_read_only_root(lc, user):
    sup = lc.wrap("--on-shutdown", "echo hook ran", "--", "sh", "-c", "echo pid $PPID; exec idle",
                  pid1=True, user=user, prefix=READ_ONLY)
    sup.wait_output("pid 1\n")
    sup.signal(signal.SIGTERM)
    assert sup.wait_exit() == 128 + signal.SIGTERM
    assert "hook ran" in sup.output()
