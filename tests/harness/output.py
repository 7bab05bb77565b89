"""Making a service print, and waiting for what it printed."""
import os
import select
from pathlib import Path

from .sandbox import Sandbox
from .waiting import TIMEOUT_S, wait_for

TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"


def wait_end(path: Path, text: str) -> None:
    def ends() -> bool:
        try:
            return path.read_text().endswith(text)
        except FileNotFoundError:
            return False

    wait_for(ends, f"{text!r} at the end of {path}")


def read_until(fd: int, text: bytes) -> str:
    got = bytearray()
    more = b""
    while text not in got[-len(more) - len(text):]:
        assert select.select([fd], [], [], TIMEOUT_S)[0], f"waited for {text!r}"
        more = os.read(fd, 1 << 20)
        assert more, f"the output ended before {text!r}"
        got += more
    return got.decode()


class Voice:
    """A service that prints what the test tells it to."""

    def __init__(self, lc: Sandbox, name: str = "voice") -> None:
        os.mkfifo(lc.dir / name)
        self.fd = os.open(lc.dir / name, os.O_RDWR)
        lc.cleanups.callback(os.close, self.fd)
        self.command = f"cat {lc.dir}/{name}"

    def say(self, text: str) -> None:
        os.write(self.fd, text.encode())
