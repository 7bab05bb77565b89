"""What the tests of crash recovery share."""
import os
import shutil
import signal
from pathlib import Path

from .processes import alive, children, proc_text
from .waiting import wait_for


def keeper_of(sup):
    def found():
        return [pid for pid in children(sup.pid)
                if proc_text(pid, "comm") == "lastcall-keeper\n" and alive(pid)]

    wait_for(found, "the keeper")
    return found()[0]


def kill_and_wait(pid):
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not alive(pid), f"the end of {pid}")


def crash_with_keeper(sup):
    """Stopped first, the supervisor cannot start another keeper."""
    keeper = keeper_of(sup)
    sup.signal(signal.SIGSTOP)
    kill_and_wait(keeper)
    sup.crash()


def install(lc, source):
    """Replaces the binary at the path that it returns, as a package manager would."""
    shutil.copy(source, lc.dir / "next")
    (lc.dir / "next").rename(lc.dir / "installed")
    return lc.dir / "installed"


def state_folder(sup):
    return Path(f"{sup.socket}.state")


def identities(sup):
    """What a takeover must leave as it is."""
    return [(entry["name"], entry["instance"], entry["state"], entry["pid"], entry["generation"],
             entry["restarts"]) for entry in sup.status()["services"]]
