"""One `lastcall run`, and the client commands that talk to it."""
import json
import os
import pwd
import re
import signal
import subprocess

from .marks import unshare
from .processes import children
from .waiting import TIMEOUT_S, wait_for

FATAL_SIGNALS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGILL, signal.SIGFPE)
SOAKING = ("upgrade", "rollback", "reload")
SOAK_KEY = re.compile(rb"^\s*soak\s*=", re.MULTILINE)


def as_user(user):
    """A prefix that runs a command as `user`; None for the one who runs the tests."""
    if user is None:
        return []
    entry = pwd.getpwnam(user)
    return ["setpriv", f"--reuid={entry.pw_uid}", f"--regid={entry.pw_gid}", "--init-groups"]


def limited(rlimits):
    """A prefix that sets limits: {"nofile": (soft, hard)}, or one value for both."""
    if not rlimits:
        return []
    values = (":".join(map(str, limit)) if isinstance(limit, tuple) else limit
              for limit in rlimits.values())
    return ["prlimit", *(f"--{name}={value}" for name, value in zip(rlimits, values))]


def sets_soak(config):
    return config.is_file() and config.stat().st_size < 1 << 24 and SOAK_KEY.search(
        config.read_bytes())


class Supervisor:
    def __init__(self, lc, name, arguments, socket=True, user=None, rlimits=None, env=None,
                 prefix=(), pid1=False, binary=None, soak=False, **popen):
        self.lc, self.name, self.user, self.env, self.pid1 = lc, name, user, env, pid1
        self.popen = popen
        # Another binary may be a version that has no --soak.
        self.soak = soak or binary is not None
        self.config = lc.dir / f"{name}.ini"
        self.console = lc.dir / f"{name}.out"
        self.socket = lc.dir / f"{name}.sock" if socket is True else socket
        self.address = ["-s", self.socket] if self.socket else []
        self.argv = [*(unshare() if pid1 else []), *limited(rlimits), *prefix, *as_user(user),
                     binary or lc.lastcall, *self.address, "run", *arguments]
        self.process = self.pid = None
        self.crashed = False
        if user is not None:
            lc.give(lc.dir, user)

    def start(self, wait=True):
        """Also starts it again, after crash() or an exit."""
        with open(self.console, "ab") as console:
            streams = {"stdout": console, "stderr": console, **self.popen}
            self.process = self.lc.spawn(*self.argv, env=self.env, **streams)
        self.pid = self.process.pid
        self.crashed = False
        if self.pid1:
            wait_for(lambda: not self.running() or self.find_init(), "PID 1")
        if wait and self.socket:
            wait_for(lambda: not self.running() or self.answers(), "the control socket")
            assert self.running(), f"it exited with {self.process.returncode}"
        return self

    def find_init(self):
        found = children(self.process.pid)
        if found:
            self.pid = found[0]
        return found

    def running(self):
        return self.process.poll() is None

    def answers(self):
        return self.cli("status", code=None).returncode != 5

    def client_words(self, arguments):
        """Upgrades skip the soak, unless the test has asked for it by option or in its config."""
        if (arguments and arguments[0] in SOAKING and not self.soak and "--soak" not in arguments
                and not sets_soak(self.config)):
            arguments = (arguments[0], "--soak=0", *arguments[1:])
        return [*self.address, *arguments]

    def cli(self, *arguments, **options):
        """Runs a client command as the supervisor's user. See Sandbox.run."""
        return self.lc.cli(*self.client_words(arguments), **{"user": self.user, **options})

    def cli_background(self, *arguments, **popen):
        """The Popen of a client command, with its stdout and stderr on one text pipe."""
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, **popen}
        return self.lc.spawn(*as_user(self.user), self.lc.lastcall, *self.client_words(arguments),
                             **streams)

    def status(self):
        return json.loads(self.cli("status", "--json").stdout)

    def instances(self, name):
        """The entries of `status --json` for "web" or "web:1"."""
        return [entry for entry in self.status()["services"]
                if name in (entry["name"], f"{entry['name']}:{entry['instance']}")]

    def instance(self, name):
        entries = self.instances(name)
        assert len(entries) == 1, entries
        return entries[0]

    def wait_until(self, name, condition, timeout=TIMEOUT_S):
        """Waits until every entry of `name` meets condition(entry). Returns the first."""
        entries = []

        def met():
            entries[:] = self.instances(name)
            return entries and all(map(condition, entries))

        try:
            wait_for(met, name, timeout)
        except AssertionError as error:
            raise AssertionError(f"{error}; last seen: {entries}") from None
        return entries[0]

    def wait_state(self, name, *states, timeout=TIMEOUT_S):
        return self.wait_until(name, lambda entry: entry["state"] in states, timeout)

    def wait_ready(self, *names):
        """Returns the first entry of the last name."""
        return [self.wait_state(name, "ready") for name in names][-1]

    def output(self):
        return self.console.read_text(errors="replace")

    def wait_output(self, text, count=1):
        wait_for(lambda: self.output().count(text) >= count, f"{text!r} on the console")

    def write_config(self, text):
        self.lc.write(self.config, text)

    def signal(self, number):
        os.kill(self.pid, number)

    def wait_exit(self, timeout=TIMEOUT_S):
        return self.process.wait(timeout)

    def crash(self):
        """SIGKILL for the supervisor alone."""
        self.signal(signal.SIGKILL)
        self.wait_exit()
        self.crashed = True

    def close(self):
        """Shuts down what still runs. Returns what went wrong."""
        try:
            if self.socket and (self.running() or self.crashed):
                self.cli("shutdown", "--grace", "1s", code=None)
            if self.running():
                self.signal(signal.SIGTERM)
            code = self.wait_exit()
        except ProcessLookupError:
            code = self.wait_exit()
        except subprocess.TimeoutExpired:
            return [f"{self.name} did not shut down"]
        return [f"{self.name} died of signal {-code}"] if -code in FATAL_SIGNALS else []
