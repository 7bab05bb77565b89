"""Running for real with too few descriptors, processes or blocks, and with a process that stays."""
import os
import resource
import signal
from pathlib import Path

import pytest

from harness import (SANITIZED, alive, descriptors, needs_namespaces, needs_root, proc_status,
                     wait_for)

MANY = """
    [service first]
    command = idle
    [service many]
    command = idle
    instances = {}
    after = first
"""


def wakeups(sup):
    return sum(int(proc_status(f"{sup.pid}/task/{thread}")["voluntary_ctxt_switches"])
               + int(proc_status(f"{sup.pid}/task/{thread}")["nonvoluntary_ctxt_switches"])
               for thread in os.listdir(f"/proc/{sup.pid}/task"))


def wait_for_sleep(sup):
    """A loop that spins is never seen asleep twice with nothing in between."""
    seen = []

    def asleep():
        states = {proc_status(f"{sup.pid}/task/{thread}")["State"][0]
                  for thread in os.listdir(f"/proc/{sup.pid}/task")}
        seen.append(wakeups(sup) if states == {"S"} else None)
        return len(seen) > 2 and seen[-1] is not None and len(set(seen[-3:])) == 1

    wait_for(asleep, "the supervisor to sleep")


def survives(sup, cause):
    first = sup.wait_ready("first")["pid"]
    sup.wait_output(cause)
    wait_for_sleep(sup)
    assert sup.instance("first")["pid"] == first
    sup.cli("terminate", "many")
    assert alive(first)
    sup.cli("start", "many:0")
    sup.cli("shutdown")
    assert sup.wait_exit() == 0


def test_too_few_descriptors(lc):
    survives(lc.start(MANY.format(80), rlimits={"nofile": 64}), "Too many open files")


def test_a_stop_needs_no_new_descriptor(lc):
    sup = lc.start("[service a]\ncommand = sh -c '(setsid sleep 1000 &); exec idle'\n")
    sup.wait_ready("a")
    wait_for(lambda: lc.processes("idle") and lc.processes("sleep"), "both processes")
    taken = descriptors(sup.pid)
    lowest_free = min(set(range(len(taken) + 1)) - set(taken))
    resource.prlimit(sup.pid, resource.RLIMIT_NOFILE, (lowest_free, 1024))
    sup.cli("terminate", "a")
    assert lc.processes("sleep 1000") == []
    resource.prlimit(sup.pid, resource.RLIMIT_NOFILE, (1024, 1024))


@needs_root
@pytest.mark.skipif(SANITIZED, reason="the leak check needs a process of its own")
def test_too_few_processes(lc):
    # The limit counts all of a user's processes, so this takes one that no other test uses.
    survives(lc.start(MANY.format(30), user="games", prefix=["prlimit", "--nproc=20"]),
             "cannot create a process")


@needs_root
@needs_namespaces
def test_a_full_disk_under_the_state(lc):
    (lc.dir / "small").mkdir()
    mount = lc.script("mount", 'mount -t tmpfs -o size=128k none small && exec "$@"')
    sup = lc.start(MANY.format(2), prefix=["unshare", "--mount", mount], wait=False,
                   socket=lc.dir / "small/s")
    inside = Path(f"/proc/{sup.pid}/root{lc.dir}/small")
    sup.address = ["-s", inside / "s"]
    wait_for(sup.answers, "the control socket")
    sup.wait_ready("many")
    with pytest.raises(OSError, match="No space"):
        (inside / "filler").write_bytes(bytes(1 << 20))
    sup.cli("restart", "many")
    sup.write_config(MANY.format(500))
    assert "No space left" in sup.cli("reload", code=1).stderr
    assert len(sup.instances("many")) == 2
    wait_for_sleep(sup)
    sup.cli("terminate", "first")
    sup.cli("shutdown")
    assert sup.wait_exit() == 0


@needs_root
def test_a_process_that_sigkill_does_not_remove(lc):
    """Without CAP_KILL, root cannot signal another user's process."""
    sup = lc.start("[service stuck]\ncommand = idle\nuser = nobody\ngrace = 100ms\n",
                   prefix=["setpriv", "--bounding-set=-kill"])
    pid = sup.wait_ready("stuck")["pid"]
    sup.cli("shutdown", code=124)
    assert sup.wait_exit() == 124
    assert "is still running, as lastcall is not permitted" in sup.output()
    assert alive(pid)
    os.kill(pid, signal.SIGKILL)
