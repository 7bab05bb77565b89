"""One test's folder, ports and processes, and the check that it leaves nothing behind."""
import contextlib
import os
import pwd
import re
import shutil
import subprocess
import textwrap

from .build import public_folder
from .journal import Journal
from .marks import PATH
from .ports import reserve_port
from .processes import Family, argv_of
from .supervisor import Supervisor, as_user
from .waiting import TIMEOUT_S, wait_for

# What the tests' own surroundings must not pass on.
FOREIGN = ("LASTCALL_", "LISTEN_", "WATCHDOG_", "NOTIFY_SOCKET", "NO_COLOR", "PORT",
           "RUNTIME_DIRECTORY", "XDG_RUNTIME_DIR")
# With gcc, UBSan writes to stderr whatever log_path says.
SANITIZER_REPORT = re.compile(r"^.*(?:: runtime error: |ERROR: \w+Sanitizer).*$", re.MULTILINE)
LAST_EXIT_S = 10
CONSOLE_SHOWN = 8000


class Sandbox:
    def __init__(self, build):
        self.build = build
        self.lastcall = build.lastcall
        self.dir = public_folder()
        self.reports = public_folder()
        self.reports.chmod(0o1777)
        self.journal = Journal(self.reports / "journal")
        self.env = {name: value for name, value in os.environ.items()
                    if not name.startswith(FOREIGN)}
        log = f"log_path={self.reports}/report"
        self.env.update(PATH=f"{build.programs}:{PATH}", JOURNAL=str(self.journal.path),
                        PYTHONDONTWRITEBYTECODE="1",
                        ASAN_OPTIONS=f"{log}:verify_asan_link_order=0:disable_coredump=0",
                        UBSAN_OPTIONS=f"{log}:print_stacktrace=1:halt_on_error=1")
        self.family = Family()
        self.cleanups = contextlib.ExitStack()
        self.supervisors, self.spawned, self.faults = [], [], []
        self.last_consoles = None

    def program(self, name):
        """The path of a program or script of tests/programs."""
        return self.build.copy(f"tests/programs/{name}")

    def port(self):
        port, reservation = reserve_port()
        self.cleanups.enter_context(reservation)
        return port

    def write(self, name, text, mode=0o644):
        """Writes dedented text, or bytes as they are. Returns the path."""
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(text, str):
            text = textwrap.dedent(text).lstrip("\n").encode()
        path.write_bytes(text)
        path.chmod(mode)
        return path

    def script(self, name, text):
        return self.write(name, "#!/bin/sh\n" + textwrap.dedent(text) + "\n", 0o755)

    def give(self, path, user):
        entry = pwd.getpwnam(user)
        os.chown(path, entry.pw_uid, entry.pw_gid)

    def environment(self, extra):
        """A value of None removes the variable."""
        merged = {**self.env, **(extra or {})}
        return {name: str(value) for name, value in merged.items() if value is not None}

    def run(self, *argv, code=0, user=None, env=None, timeout=TIMEOUT_S, **options):
        """Runs a command to its end and checks its exit code, unless `code` is None."""
        defaults = {"cwd": self.dir, "text": True, "stdout": subprocess.PIPE,
                    "stderr": subprocess.PIPE, "start_new_session": True}
        if "input" not in options:
            defaults["stdin"] = subprocess.DEVNULL
        result = subprocess.run([*as_user(user), *map(str, argv)], env=self.environment(env),
                                timeout=timeout, **{**defaults, **options})
        self.faults += SANITIZER_REPORT.findall(str(result.stderr))
        assert code in (None, result.returncode), \
            f"{result.args} exited with {result.returncode}:\n{result.stdout}{result.stderr}"
        return result

    def cli(self, *arguments, **options):
        return self.run(self.lastcall, *arguments, **options)

    def spawn(self, *argv, env=None, **popen):
        """Starts a process, which is terminated when the test ends."""
        defaults = {"cwd": self.dir, "stdin": subprocess.DEVNULL, "start_new_session": True}
        self.spawned.append(subprocess.Popen(list(map(str, argv)), env=self.environment(env),
                                             **{**defaults, **popen}))
        return self.spawned[-1]

    def launch(self, *arguments, name="lastcall", wait=True, **options):
        """Starts `lastcall run ARGUMENTS`."""
        self.supervisors.append(Supervisor(self, name, arguments, **options))
        return self.supervisors[-1].start(wait)

    def start(self, config, name="lastcall", **options):
        return self.launch("-c", self.write(f"{name}.ini", config), name=name, **options)

    def wrap(self, *arguments, socket=None, **options):
        """The wrapper, which has no control socket unless it is asked for."""
        return self.launch(*arguments, socket=socket, **options)

    def processes(self, word=""):
        """The pids of the test's live processes whose command line holds `word`."""
        return [pid for pid in self.family.members() if word in " ".join(argv_of(pid))]

    def consoles(self):
        return self.last_consoles or [(f"console of {each.name}", each.output()[-CONSOLE_SHOWN:])
                                      for each in self.supervisors]

    def end_processes(self):
        for supervisor in reversed(self.supervisors):
            self.faults += supervisor.close()
        for process in self.spawned:
            process.terminate()
        try:
            wait_for(lambda: not self.processes(), timeout=LAST_EXIT_S)
        except AssertionError:
            self.faults += [f"left behind: {pid} {argv_of(pid)}" for pid in self.processes()[:10]]

    def close(self):
        """Returns what went wrong."""
        with self.cleanups:
            try:
                self.end_processes()
            finally:
                self.family.close()
        for process in self.spawned:
            with contextlib.suppress(BrokenPipeError), process:
                process.kill()
        for supervisor in self.supervisors:
            self.faults += SANITIZER_REPORT.findall(supervisor.output())
        self.faults += [report.read_text() for report in self.reports.glob("report.*")]
        self.last_consoles = self.consoles()
        shutil.rmtree(self.reports)
        shutil.rmtree(self.dir)
        return self.faults
