"""A network namespace for one test, in which addresses that are not loopback can be used."""
import ctypes
import os

from .sandbox import Sandbox

CLONE_NEWNET = 0x40000000
SERVER, OUTSIDER, BALANCER = "192.0.2.1", "192.0.2.2", "10.0.0.5"
SERVER6, OUTSIDER6 = "2001:db8::1", "2001:db8::2"


def enter_own_network(lc: Sandbox, ipv6: bool = True) -> None:
    """Moves this thread, and all that it starts, until the test ends. It needs root."""
    libc = ctypes.CDLL(None, use_errno=True)
    home = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
    lc.cleanups.callback(os.close, home)
    assert libc.unshare(CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
    lc.cleanups.callback(libc.setns, home, CLONE_NEWNET)
    hosts = [SERVER, OUTSIDER, BALANCER] + [f"{SERVER6} nodad", f"{OUTSIDER6} nodad"] * ipv6
    lc.run("ip", "-batch", "-", input="link set lo up\n" + "".join(
        f"address add {host} dev lo\n" for host in hosts))
