"""How each supervisor runs beacons, in its fastest configuration."""
import os
import signal

from measure import BARE, BEACON, LASTCALL, find


class Peer:
    """`argv` starts it. `status` and `restart` are commands, or None where it has none."""

    most = None
    stop_signal = signal.SIGTERM
    status = restart = None

    def __init__(self, scratch, count):
        self.scratch, self.dir = scratch, scratch.dir
        self.names = [f"s{index}" for index in range(count)]
        self.prepare()

    def service_folders(self):
        for name in self.names:
            (self.dir / "sv" / name).mkdir(parents=True)
            (self.dir / "sv" / name / "run").symlink_to(BEACON)
        # runsvdir waits a second before it reads a folder that has just changed.
        os.utime(self.dir / "sv", (0, 0))
        return self.dir / "sv"


class Lastcall(Peer):
    name, program = "lastcall", LASTCALL

    def prepare(self):
        config = self.scratch.write("lastcall.ini", "".join(
            f"[service {name}]\ncommand = {BEACON}\n" for name in self.names))
        client = [LASTCALL, "-s", self.dir / "socket"]
        self.argv = [*client, "run", "-c", config]
        self.status, self.restart = [*client, "status"], [*client, "restart", "s0"]


class Bare(Peer):
    name, program = "bare loop", BARE

    def prepare(self):
        self.argv = [BARE, len(self.names), BEACON]


class BareCapturing(Bare):
    name = "bare, same work"

    def prepare(self):
        super().prepare()
        self.argv.append(self.dir / "state")


class Dinit(Peer):
    name = program = "dinit"

    def prepare(self):
        for name in self.names:
            self.scratch.write(f"d/{name}", f"type = process\ncommand = {BEACON}\nrestart = true\n"
                               "smooth-recovery = true\nrestart-delay = 0\n"
                               "restart-limit-count = 0\n")
        self.scratch.write("d/boot", "type = internal\n"
                           + "".join(f"waits-for = {name}\n" for name in self.names))
        socket = ["-p", self.dir / "socket"]
        self.argv = ["dinit", "--user", "--quiet", "-d", self.dir / "d", *socket]
        self.status = [find("dinitctl"), *socket, "list"]
        self.restart = [find("dinitctl"), *socket, "restart", "s0"]


class Nitro(Peer):
    name = program = "nitro"
    most = 500

    def prepare(self):
        self.argv = ["nitro", self.service_folders()]
        self.status = [find("nitroctl"), "list"]
        self.restart = [find("nitroctl"), "fast-restart", "s0"]


class Runit(Peer):
    name, program = "runit", "runsvdir"
    most = 1000
    stop_signal = signal.SIGHUP

    def prepare(self):
        folder = self.service_folders()
        self.argv = ["runsvdir", folder]
        self.status = [find("sv"), "status", *(folder / name for name in self.names)]
        self.restart = [find("sv"), "term", folder / "s0"]


class S6(Peer):
    name, program = "s6", "s6-svscan"

    def prepare(self):
        folder = self.service_folders()
        self.argv = ["s6-svscan", "-c", len(self.names) + 10, folder]
        self.restart = [find("s6-svc"), "-r", folder / "s0"]


SUPERVISORD = """
[supervisord]
nodaemon = true
silent = true
logfile = /dev/null
logfile_maxbytes = 0
pidfile = %(here)s/pid
minfds = 8192
[unix_http_server]
file = %(here)s/socket
[supervisorctl]
serverurl = unix://%(here)s/socket
[rpcinterface:supervisor]
supervisor.rpcinterface_factory = supervisor.rpcinterface:make_main_rpcinterface
"""


class Supervisord(Peer):
    name = program = "supervisord"

    def prepare(self):
        config = self.scratch.write("supervisord.conf", SUPERVISORD + "".join(
            f"[program:{name}]\ncommand = {BEACON}\nstartsecs = 0\nautorestart = true\n"
            "redirect_stderr = true\nstdout_logfile = NONE\n" for name in self.names))
        self.argv = ["supervisord", "-c", config]
        self.status = [find("supervisorctl"), "-c", config, "status"]
        self.restart = [find("supervisorctl"), "-c", config, "restart", "s0"]


PEERS = [Lastcall, Bare, BareCapturing, Dinit, Nitro, Runit, S6, Supervisord]
