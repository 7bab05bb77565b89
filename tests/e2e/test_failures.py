"""Each allocation and each system call fails in turn, in a supervisor that has work to do."""
import collections
import contextlib
import mmap
import os
import random
import re
import struct
import subprocess

import pytest

from harness import SANITIZED, alive, children, http_get, needs_program, scale, wait_for

CONFIG = """
    [supervisor]
    http = 127.0.0.1:{endpoint}
    [defaults]
    grace = 2s
    ready_timeout = 2s
    restart_max_delay = 100ms
    [service bystander]
    command = idle
    [service web]
    command = http-server
    listen = 127.0.0.1:{web}
    on_shutdown = true
    [service api]
    command = http-server
    listen = 127.0.0.1:{api}
    handoff = http
    [service worker]
    command = sh -c 'echo "$WORD"; (setsid sleep 1000 &); echo >&3; exec sleep 1001'
    ready = fd 3
    env = WORD={word}
    log = worker.log
    [service job]
    command = sh -c 'echo working; exec sleep 1002'
    ready = exec true
"""
ERRORS = {
    "EMFILE": "openat socket accept4 pipe2 fcntl pidfd_open eventfd2 timerfd_create dup",
    "EAGAIN": "clone",
    "ENOSPC": "write writev pwrite64 renameat",
    "EINTR": "read pread64 recvfrom sendto sendmsg epoll_wait futex poll",
    "ENOMEM": "recvmsg bind listen connect setsockopt getsockopt getsockname epoll_ctl mmap "
              "newfstatat getdents64 tee splice ioctl readlink rt_sigqueueinfo pidfd_send_signal",
}
ERROR_OF = {call: error for error, calls in ERRORS.items() for call in calls.split()}


class Scene:
    def __init__(self, lc, **options):
        self.lc, self.round = lc, 0
        self.ports = {name: lc.port() for name in ("endpoint", "web", "api")}
        self.sup = lc.start(CONFIG.format(word=0, **self.ports), **options)
        self.sup.cli("start", "--all")
        self.bystander = self.sup.instance("bystander")["pid"]

    def work(self):
        """Any of it may fail, but each must end."""
        self.round += 1
        self.sup.write_config(CONFIG.format(word=self.round, **self.ports))
        for command in (["upgrade", "web", "api"], ["restart", "job"], ["status"], ["reload"],
                        ["logs", "-n", "2"], ["terminate", "job"]):
            self.sup.cli(*command, code=None)
        with contextlib.suppress(OSError):
            http_get(self.ports["endpoint"], "/metrics")

    def check(self, fault):
        assert self.sup.running(), fault
        assert alive(self.bystander), fault
        wait_for(lambda: self.sup.cli("start", "--all", code=None).returncode == 0, fault)
        assert [http_get(self.ports[name])[0] for name in ("web", "api")] == [200, 200], fault
        wait_for(lambda: [len(self.lc.processes(word)) for word in
                          ("http-server", "sleep 1000", "sleep 1001")] == [2, 1, 1],
                 f"one of each after {fault}")

    def end(self):
        self.sup.cli("shutdown")
        assert self.sup.wait_exit() == 0


def some(faults):
    return random.Random(8).sample(faults, scale(25, len(faults)))


@pytest.mark.skipif(SANITIZED, reason="ASan has its own malloc")
@pytest.mark.parametrize("in_a_row", [1, 10])
def test_each_allocation(lc, in_a_row):
    path = lc.write("plan", bytes(16))
    with open(path, "r+b") as file, mmap.mmap(file.fileno(), 16) as plan:
        scene = Scene(lc, env={"LD_PRELOAD": lc.program("scarce-memory.so"),
                               "SCARCE_MEMORY": path})
        plan[:] = bytes(16)
        scene.work()
        count = -struct.unpack("qq", plan)[0]
        assert count > 100
        hits = 0
        for index in some(range(count)):
            scene.check(f"the allocation before {index}")
            plan[:] = struct.pack("qq", index, in_a_row)
            scene.work()
            hits += struct.unpack("qq", plan)[1] < in_a_row
            plan[:] = bytes(16)
        scene.check("the last allocation")
    assert hits > 0
    print(hits, "of", count, "allocations failed")
    scene.end()


@contextlib.contextmanager
def traced(scene, *options):
    """Traces the thread that runs the loop, and none of the services."""
    thread = max(map(int, os.listdir(f"/proc/{scene.sup.pid}/task")),
                 key=lambda thread: thread != scene.sup.pid)
    trace = scene.lc.dir / "trace"
    tracer = scene.lc.spawn("strace", "-o", trace, "-p", thread, *options, text=True,
                            stderr=subprocess.PIPE)
    if "attached" not in tracer.stderr.readline():
        pytest.skip("needs leave to trace")
    try:
        yield trace
    finally:
        tracer.terminate()
        tracer.communicate()


@needs_program("strace")
def test_each_system_call(lc):
    scene = Scene(lc)
    with traced(scene) as trace:
        scene.work()
    counts = collections.Counter(re.findall(r"^(\w+)\(", trace.read_text(), re.MULTILINE))
    faults = [f"{call}:error={ERROR_OF[call]}:when={nth + 1}"
              for call, count in sorted(counts.items()) if call in ERROR_OF
              for nth in range(count)]
    hits = 0
    for fault in some(faults):
        with traced(scene, "-e", f"inject={fault}", "-e", f"trace={fault.split(':')[0]}"):
            print(fault)
            scene.work()
        hits += "INJECTED" in trace.read_text()
        scene.check(fault)
    assert hits > 0
    print(hits, "of", len(faults), "system calls failed")
    wait_for(lambda: all(map(alive, children(scene.sup.pid))), "the last zombie to be reaped")
    scene.end()
