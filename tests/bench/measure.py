"""Clocks, scratch folders and tables for the benchmark."""
import collections
import contextlib
import os
import shutil
import socket
import statistics
import struct
import subprocess
import tempfile
import time
from pathlib import Path

BUILD = Path(os.environ["LASTCALL_BUILD"]).resolve()
LASTCALL = str(BUILD / "cmd/lastcall/lastcall")
BEACON = str(BUILD / "tests/bench/beacon")
BARE = str(BUILD / "tests/bench/bare")
PATH = os.environ["PATH"] + ":/usr/sbin"
TIMEOUT_S = 120
RECORD = struct.Struct("qq")


def find(program):
    return shutil.which(program, path=PATH)


def wait_for(condition, pause=0.02):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the benchmark waited too long")
        time.sleep(pause)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def accepts(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


class Scratch:
    """A folder on tmpfs, with the file in which beacons say when they started."""

    def __enter__(self):
        self.dir = Path(tempfile.mkdtemp(prefix="bench", dir="/dev/shm"))
        self.file = self.write("beacons", "")
        self.env = {"PATH": PATH, "BEACON": str(self.file), "NITRO_SOCK": f"{self.dir}/nitro.sock",
                    "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
        self.processes = []
        return self

    def __exit__(self, *exception):
        for process in self.processes:
            process.terminate()
            process.wait()
        shutil.rmtree(self.dir)

    def write(self, name, text):
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def spawn(self, *argv, **popen):
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        self.processes.append(subprocess.Popen(list(map(str, argv)), env=self.env, cwd=self.dir,
                                               start_new_session=True, **{**quiet, **popen}))
        return self.processes[-1]

    def time(self, *argv):
        """The milliseconds that a whole process takes."""
        argv = list(map(str, argv))
        quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0), (os.POSIX_SPAWN_DUP2, 1, 2)]
        began = time.monotonic()
        status = os.waitpid(os.posix_spawn(argv[0], argv, self.env, file_actions=quiet), 0)[1]
        took = since(began)
        if status != 0:
            raise RuntimeError(f"{argv[:5]} failed with wait status {status}")
        return took

    def count(self):
        return self.file.stat().st_size // RECORD.size

    def beacons(self, count):
        """Waits for that many, and returns the pid and the time of each."""
        wait_for(lambda: self.count() >= count)
        return [(pid, ns / 1e9) for pid, ns in RECORD.iter_unpack(self.file.read_bytes())]


def since(began, until=None):
    return ((until or time.monotonic()) - began) * 1000


def own_processes(pid):
    """A supervisor and its helpers, without its services."""
    found = []
    with contextlib.suppress(OSError):
        if os.readlink(f"/proc/{pid}/exe") != BEACON:
            found.append(pid)
            for thread in Path(f"/proc/{pid}/task").iterdir():
                for child in (thread / "children").read_text().split():
                    found += own_processes(int(child))
    return found


def sum_fields(paths, *names):
    return sum(int(line.split()[1]) for path in paths for line in path.read_text().splitlines()
               if line.split(":")[0] in names)


def pss_kib(pid):
    return sum_fields((Path(f"/proc/{each}/smaps_rollup") for each in own_processes(pid)), "Pss")


def wakeups(pid):
    threads = (thread for each in own_processes(pid)
               for thread in Path(f"/proc/{each}/task").glob("*/status"))
    return sum_fields(threads, "voluntary_ctxt_switches", "nonvoluntary_ctxt_switches")


def number(value):
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


class Results:
    """Samples by what was measured and by who, or at which size."""

    def __init__(self):
        self.samples = collections.defaultdict(lambda: collections.defaultdict(list))

    def add(self, work, who, value):
        self.samples[work][who].append(value)

    def medians(self):
        for work, samples in self.samples.items():
            yield work, {who: statistics.median(values) for who, values in samples.items()}

    def show(self):
        for work, medians in self.medians():
            print(work)
            for who, median in medians.items():
                ours = medians.get("lastcall")
                compared = who != "lastcall" and ours is not None and median > 0
                print(f"  {who:<16}{number(median):>9}"
                      + (f"   lastcall is {ours / median:.2f}x" if compared else ""), flush=True)
