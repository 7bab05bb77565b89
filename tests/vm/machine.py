"""An emulated machine with no network, on a throwaway copy of the disk that `image` makes."""
import io
import json
import shlex
import socket
import subprocess
import tarfile
import textwrap
from pathlib import Path

from harness import BUILD, SOURCE, wait_for

IMAGE = SOURCE / "build/vm"
CONFIG = "/etc/lastcall/lastcall.ini"
TIMEOUT_S = 180


def as_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = "root"
    entry.mode = 0o755 if entry.mode & 0o100 else 0o644
    return entry


def pack(path: Path, texts: dict[str, str]) -> None:
    """What the initramfs unpacks over the disk."""
    deb = max(SOURCE.glob("build/lastcall_*.deb"), key=lambda deb: deb.stat().st_mtime)
    files = {"/": Path(__file__).with_name("root"), "/opt/lastcall.deb": deb,
             "/opt/static/lastcall": SOURCE / "build/static/lastcall",
             "/usr/local/bin/http-server": BUILD / "tests/programs/http-server"}
    with tarfile.open(path, "w") as tar:
        for name, source in files.items():
            tar.add(source, "." + name, filter=as_root)
        for name, text in texts.items():
            data = textwrap.dedent(text).encode()
            entry = tarfile.TarInfo("." + name)
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))


class Machine:
    def __init__(self, folder: Path, kernel: str = "6.1", words: str = "",
                 texts: dict[str, str] | None = None) -> None:
        self.console = folder / "console"
        self.unread = b""
        pack(folder / "files.tar", texts or {})
        self.agent, agent = socket.socketpair()
        monitor, qmp = socket.socketpair()
        with agent, qmp:
            self.qemu = subprocess.Popen([
                "setpriv", "--pdeathsig=KILL",
                "qemu-system-x86_64", "-accel", "tcg", "-m", "1024", "-nodefaults",
                "-display", "none", "-no-shutdown",
                "-kernel", IMAGE / f"vmlinuz-{kernel}", "-initrd", IMAGE / f"initramfs-{kernel}",
                "-append", "console=ttyS0 quiet mitigations=off cryptomgr.notests no_timer_check "
                           f"systemd.wants=agent.service systemd.show_status=1 {words}",
                "-drive", f"file={IMAGE}/disk,format=raw,if=virtio,snapshot=on",
                "-drive", f"file={folder}/files.tar,format=raw,if=virtio",
                "-chardev", f"socket,id=agent,fd={agent.fileno()}",
                "-chardev", f"socket,id=qmp,fd={qmp.fileno()}", "-mon", "qmp,mode=control",
                "-serial", f"file:{self.console}", "-serial", "chardev:agent",
            ], stdin=subprocess.DEVNULL, pass_fds=[agent.fileno(), qmp.fileno()])
        self.agent.settimeout(TIMEOUT_S)
        monitor.settimeout(TIMEOUT_S)
        with monitor:
            self.monitor = monitor.makefile("rw")
        self.tell_qemu("qmp_capabilities")

    def close(self) -> None:
        self.qemu.kill()
        self.qemu.wait()
        self.agent.close()
        self.monitor.close()

    def tell_qemu(self, command: str, **arguments: object) -> None:
        print(json.dumps({"execute": command, "arguments": arguments}), file=self.monitor,
              flush=True)

    def wait_down(self) -> str:
        """Returns "reboot" or "poweroff", whichever the machine then does by itself."""
        while not (event := json.loads(self.monitor.readline())).get("data", {}).get("guest"):
            pass
        return {"RESET": "reboot", "SHUTDOWN": "poweroff"}[event["event"]]

    def power_on(self) -> None:
        self.tell_qemu("system_reset")
        self.tell_qemu("cont")

    def press(self, *keys: str) -> None:
        self.forget_events()
        self.tell_qemu("send-key", keys=[{"type": "qcode", "data": key} for key in keys])

    def screen(self) -> str:
        return self.console.read_text(errors="replace") if self.console.exists() else ""

    def receive(self) -> str:
        while b"\0" not in self.unread:
            data = self.agent.recv(65536)
            assert data, "QEMU has exited"
            self.unread += data
        field, _, self.unread = self.unread.partition(b"\0")
        return field.decode(errors="replace")

    def wait_boot(self) -> None:
        while self.receive() != "booted":
            pass
        self.forget_events()

    def forget_events(self) -> None:
        """The BIOS resets once more after a reboot, and wait_down must not see that."""
        self.tell_qemu("query-status")
        while "status" not in json.loads(self.monitor.readline()).get("return", {}):
            pass

    def send(self, script: str) -> None:
        """For a script that ends the agent, and so gets no answer."""
        self.agent.sendall(script.encode() + b"\0")

    def run(self, script: str, code: int | None = 0) -> str:
        """Runs `bash -e` as root, and checks its status unless `code` is None."""
        self.send(script)
        output, status = self.receive(), int(self.receive())
        assert code in (None, status), f"{script}\nexited with {status}:\n{output}"
        return output

    def until(self, script: str) -> None:
        self.run(f"until {script}; do sleep 0.3; done")

    def write(self, path: str, text: str) -> None:
        self.run(f"mkdir -p {Path(path).parent}; "
                 f"printf %s {shlex.quote(textwrap.dedent(text))} >{path}")

    def pids(self, pattern: str) -> list[str]:
        """Of the processes whose command line matches from its start."""
        return self.run(f"pgrep -f '^{pattern}' || true").split()

    def stopped(self) -> list[str]:
        """The `polite` services that have stopped gracefully since the last call, in order."""
        return self.run("install -m 666 /dev/null /var/tmp/next; cat /var/tmp/stopped || true; "
                        "mv /var/tmp/next /var/tmp/stopped").split()

    def start_load(self, *ports: int, prefix: str = "") -> None:
        self.run(f"rm -f /run/enough /run/load*; ({prefix} load {' '.join(map(str, ports))} "
                 ">/run/load 2>&1; touch /run/load.ended) >/dev/null 2>&1 &")
        self.until("[ -s /run/load ]")

    def end_load(self) -> set[str]:
        """Every kind of answer, such as "8080 200"."""
        self.run("touch /run/enough")
        self.until("[ -e /run/load.ended ]")
        return set(self.run("sort -u /run/load").splitlines())

    def wait_screen(self, text: str, count: int = 1) -> None:
        wait_for(lambda: self.screen().count(text) >= count, text, TIMEOUT_S)


class Systemd(Machine):
    """Booted with systemd, and with the package installed."""

    def install(self) -> None:
        self.wait_boot()
        self.run("dpkg -i /opt/lastcall.deb; sysctl -q fs.protected_regular=0")

    def show(self, name: str, unit: str = "lastcall") -> str:
        return self.run(f"systemctl show -P {name} {unit}")

    def unit(self, name: str, text: str) -> None:
        """A unit or a drop-in that lasts until the test ends."""
        self.write(f"/run/systemd/system/{name}", text)
        self.run("systemctl daemon-reload")

    def start(self, config: str) -> None:
        self.write(CONFIG, config)
        self.run("systemctl start lastcall")

    def crash(self) -> None:
        """Kills the supervisor, and waits for the next one."""
        pid = self.show("MainPID")
        self.run(f"kill -9 {pid}")
        self.until(f"systemctl show -P MainPID lastcall | grep -qvx -e 0 -e {pid}")
        self.until("systemctl -q is-active lastcall")

    def journal(self, options: str = "") -> str:
        """Since the test began."""
        return self.run("journalctl --sync; journalctl -q -o cat --no-pager "
                        f'--cursor="$(cat /var/tmp/cursor)" {options}')

    def reset(self) -> None:
        self.run(f"""
            systemctl stop lastcall app 2>/dev/null || true
            systemctl kill -s KILL lastcall 2>/dev/null || true
            if [ -n "$(ls /run/systemd/system)" ]; then
                rm -r /run/systemd/system/*; systemctl daemon-reload
            fi
            systemctl reset-failed
            rm -rf {CONFIG} /run/lastcall; install -m 666 /dev/null /var/tmp/stopped
            journalctl --sync
            journalctl -q -n 1 -o export | sed -n s/^__CURSOR=//p >/var/tmp/cursor""")
