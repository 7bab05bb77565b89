"""What the relay costs between wrk and nginx, beside one HAProxy thread and a bare relay."""
import contextlib
import os
import re
import socket
import subprocess
import time
from pathlib import Path

from measure import (BUILD, LASTCALL, Results, Scratch, accepts, find, free_port, own_processes,
                     sum_fields, wait_for)

SECONDS = int(os.environ.get("BENCH_SECONDS", "2"))
IDLE_CLIENTS = 1000
BARE_RELAY = BUILD / "tests/bench/bare-relay"
WORKLOADS = {
    "a keep-alive request": ("/", ["-c64"]),
    "a request on a new connection": ("/", ["-c64", "-H", "Connection: close"]),
    "a 1 MB body": ("/large", ["-c8"]),
}
NGINX = """
daemon off; user root; pid nginx.pid; error_log stderr;
events { worker_connections 16384; }
http {
    access_log off; keepalive_requests 1000000000; sendfile on;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
    scgi_temp_path .;
    server {
        listen 127.0.0.1:PORT backlog=4096;
        location = / { return 200 "hello"; }
        location = /large { root .; }
    }
}
"""
HAPROXY = """
global
    nbthread 1
defaults
    mode http
    option forwardfor
    http-reuse {reuse}
    timeout connect 5s
    timeout client 1m
    timeout server 1m
listen web
    bind 127.0.0.1:{front}
    server one 127.0.0.1:{back}
"""

# The first is its default. With the second, a new client gets an old connection to the server.
HAPROXY_REUSE = {"HAProxy": "safe", "HAProxy, pool": "always"}

Contenders = dict[str, tuple[int, int]]


def find_relay(supervisor: int) -> int:
    for pid in own_processes(supervisor):
        with contextlib.suppress(OSError):
            if Path(f"/proc/{pid}/comm").read_text() == "lastcall-relay\n":
                return pid
    return 0


def supervised(scratch: Scratch, name: str, command: str, *lines: str) -> tuple[int, int]:
    port = free_port()
    config = scratch.write(f"{name}.ini", "\n".join([
        "[service web]", f"command = {command.format(port=port)}", f"listen = 127.0.0.1:{port}",
        *lines, ""]))
    supervisor = scratch.spawn(LASTCALL, "-s", f"{name}.sock", "run", "-c", config).pid
    wait_for(lambda: find_relay(supervisor))
    return port, find_relay(supervisor)


def write_site(scratch: Scratch) -> None:
    scratch.write("nginx.in", NGINX)
    scratch.write("large", "x" * 1_000_000)
    scratch.write("nginx.sh", 'sed "s/PORT/$1/" nginx.in > "$1.conf"\n'
                  'exec nginx -e stderr -p "$PWD" -c "$1.conf"\n')


def start_contenders(scratch: Scratch) -> Contenders:
    """The port and the pid of each. "lastcall" is the relay in front of $PORT."""
    write_site(scratch)
    back = free_port()
    contenders = {
        "lastcall": supervised(scratch, "port", "sh nginx.sh $PORT"),
        "namespace": supervised(scratch, "socket", "sh nginx.sh {port}", "env = NGINX=3;",
                                "listen_nonblock = yes"),
        "no relay": (back, scratch.spawn("sh", "nginx.sh", back).pid),
    }
    wait_for(lambda: accepts(back))
    for way in ("copy", "splice"):
        front = free_port()
        contenders[f"bare, {way}"] = front, scratch.spawn(BARE_RELAY, front, back, way).pid
    for who, reuse in HAPROXY_REUSE.items() if find("haproxy") else ():
        front = free_port()
        config = scratch.write(f"{reuse}.cfg", HAPROXY.format(front=front, back=back, reuse=reuse))
        contenders[who] = front, scratch.spawn("haproxy", "-db", "-f", config).pid
    wait_for(lambda: all(accepts(port) for port, _ in contenders.values()))
    return contenders


def wrk(port: int, path: str, options: list[str]) -> str:
    report = subprocess.run(["wrk", "-t1", f"-d{SECONDS}s", "--latency", *options,
                             f"http://127.0.0.1:{port}{path}"],
                            capture_output=True, text=True, check=True).stdout
    if "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(report)
    return report


def cpu_us(pid: int) -> float:
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1000


def measure_cpu(results: Results, contenders: Contenders) -> None:
    for work, (path, options) in WORKLOADS.items():
        left_out = ("no relay", "bare, copy" if path == "/large" else "bare, splice")
        for who, (port, pid) in contenders.items():
            if who not in left_out:
                before = cpu_us(pid)
                count = int(re.findall(r"(\d+) requests in", wrk(port, path, options))[0])
                results.add(f"CPU for {work}, us", who, (cpu_us(pid) - before) / count)


def measure_latency(results: Results, contenders: Contenders) -> None:
    for who in contenders.keys() - {"bare, copy", "bare, splice", "HAProxy, pool"}:
        report = wrk(contenders[who][0], "/", ["-c1"])
        for percent, value, unit in re.findall(r"(50|99)% +([\d.]+)(\w+)", report):
            results.add(f"{percent}th percentile of a request, one client, us", who,
                        float(value) * {"us": 1, "ms": 1e3, "s": 1e6}[unit])


def idle_clients(port: int, count: int) -> contextlib.ExitStack:
    clients = contextlib.ExitStack()
    for _ in range(count):
        client = clients.enter_context(socket.create_connection(("127.0.0.1", port)))
        client.sendall(b"GET / HTTP/1.1\r\nHost: x\r\n\r\n")
        client.recv(4096)
    return clients


def measure_memory(results: Results, contenders: Contenders) -> None:
    for who in contenders.keys() & {"lastcall", "namespace", "HAProxy"}:
        port, pid = contenders[who]
        rollup = [Path(f"/proc/{pid}/smaps_rollup")]
        results.add("KiB of PSS", who, sum_fields(rollup, "Pss"))
        with idle_clients(port, IDLE_CLIENTS):
            results.add(f"KiB of PSS with {IDLE_CLIENTS} clients", who, sum_fields(rollup, "Pss"))


def relay(results: Results, rounds: int, peers: object) -> None:
    if not find("nginx") or not find("wrk"):
        print("The relay's race needs nginx and wrk.")
        return
    with Scratch() as scratch:
        contenders = start_contenders(scratch)
        measure_memory(results, contenders)
        for _ in range(rounds):
            measure_cpu(results, contenders)
            measure_latency(results, contenders)


def connections(results: Results, rounds: int, peers: object) -> None:
    if not find("nginx") or not find("wrk"):
        print("Many connections need nginx and wrk.")
        return
    for count in (500, 5000):
        with Scratch() as scratch:
            write_site(scratch)
            port, _ = supervised(scratch, "port", "sh nginx.sh $PORT")
            for _ in range(rounds):
                rate = re.findall(r"Requests/sec: *([\d.]+)", wrk(port, "/", [f"-c{count}"]))[0]
                results.add("relayed requests a second, by connections", str(count), float(rate))
            client = (LASTCALL, "-s", scratch.dir / "port.sock")
            with idle_clients(port, count):
                scratch.time(*client, "upgrade", "web", "--soak=0", "--no-wait")
                end = time.monotonic() + 2
                while time.monotonic() < end:
                    results.add("status while draining, ms, by connections", str(count),
                                scratch.time(*client, "status"))
