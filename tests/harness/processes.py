"""Looking at processes, and finding all that a test has started."""
import contextlib
import os
import resource
import secrets
import signal
from pathlib import Path


def proc_text(pid, name):
    """Empty once the process is gone."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except OSError:
        return ""


def proc_status(pid):
    """The fields of /proc/PID/status."""
    pairs = (line.split(":", 1) for line in proc_text(pid, "status").splitlines())
    return {name: value.strip() for name, value in pairs}


def alive(pid):
    """A zombie counts as gone, unless it is only the first thread that has ended."""
    status = proc_status(pid)
    return bool(status) and (status["State"][0] not in "ZX" or int(status["Threads"]) > 1)


def argv_of(pid):
    return proc_text(pid, "cmdline").rstrip("\0").split("\0")


def environment_of(pid):
    return dict(item.split("=", 1) for item in proc_text(pid, "environ").split("\0") if item)


def children(pid):
    """Zombies included."""
    return [int(child) for thread in os.listdir(f"/proc/{pid}/task")
            for child in proc_text(pid, f"task/{thread}/children").split()]


def cpu_seconds(pid):
    fields = proc_text(pid, "stat").rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def descriptors(pid):
    """What each open descriptor refers to, by number."""
    targets = {}
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            targets[int(link.name)] = os.readlink(link)
    return targets


class Family:
    """Every process started from here on, and its descendants.

    They inherit a random, harmlessly huge limit on real-time CPU use. Unlike a variable, that
    survives `env -i` and servers that overwrite their environment, and any user may read it.
    """

    def __init__(self):
        self.limits = resource.getrlimit(resource.RLIMIT_RTTIME)
        self.mark = 1 << 61 | secrets.randbits(60)
        resource.setrlimit(resource.RLIMIT_RTTIME, (self.mark, self.limits[1]))

    def has(self, pid):
        return pid != os.getpid() and str(self.mark) in proc_text(pid, "limits") and alive(pid)

    def members(self):
        return [int(name) for name in os.listdir("/proc") if name.isdigit() and self.has(int(name))]

    def close(self):
        """Kills those that are left."""
        resource.setrlimit(resource.RLIMIT_RTTIME, self.limits)
        for pid in self.members():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
