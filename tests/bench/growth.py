"""Every command, on each way in which a config can grow. 10x the input may cost 12x the time."""
import socket
import time
from collections.abc import Callable

from measure import BEACON, BUILD, LASTCALL, Results, Scratch, free_port, since
from wide import Site, fetch_metrics, services, until_answer

SIZES = (100, 1000)
RATIO_MAX = 12
SERVER = BUILD / "tests/programs/http-server"
Add = Callable[[str, float], None]


def env_text(count: int) -> str:
    return "".join(f"KEY_{index}=/srv/app/value/{index}\n" for index in range(count))


def many_services(scratch: Scratch, count: int) -> str:
    return services(count, "./app")


def a_chain(scratch: Scratch, count: int) -> str:
    return services(count, "./app", chained=True)


def a_fan(scratch: Scratch, count: int) -> str:
    """All need one."""
    return services(1, "./app") + "".join(
        f"[service s{index}]\ncommand = ./app\nneeds = s0\n" for index in range(1, count))


def many_instances(scratch: Scratch, count: int) -> str:
    scratch.write("app.env", env_text(200))
    return services(1, "./app") + f"instances = {count}\nenv_file = app.env\n"


def an_env_file(scratch: Scratch, count: int) -> str:
    scratch.write("app.env", env_text(count * 4))
    return services(1, "./app") + "env_file = app.env\n"


def a_shared_log(scratch: Scratch, count: int) -> str:
    scratch.write("all.log", "".join(f"2020-01-01T00:00:00.000Z s{line % count} | {'x' * 70}\n"
                                     for line in range(count * 100)))
    return "log = all.log\n" + services(count, "./app")


def many_relays(scratch: Scratch, count: int) -> str:
    """A tenth as many, as each is a server and a relay."""
    return "".join(f"[service s{index}]\ncommand = {SERVER}\nready = accept\n"
                   f"listen = 127.0.0.2:{20000 + index}\n" for index in range(count // 10))


SHAPES = (many_services, a_chain, a_fan, many_instances, an_env_file, a_shared_log, many_relays)


def deploy(scratch: Scratch, name: str) -> None:
    (scratch.dir / name).mkdir()
    (scratch.dir / name / "app").symlink_to(BEACON)
    (scratch.dir / "next").symlink_to(name)
    (scratch.dir / "next").rename(scratch.dir / "current")


def time_request(site: Site, line: str) -> float:
    began = time.monotonic()
    with socket.socket(socket.AF_UNIX) as control:
        control.connect(str(site.scratch.dir / "socket"))
        control.sendall(line.encode() + b"\n")
        with control.makefile("rb") as stream:
            reply = stream.read()
    if not reply.endswith(b"ok\n"):
        raise RuntimeError(f"{line[:40]} was answered {reply[-200:]!r}")
    return since(began)


def time_commands(add: Add, site: Site, names: list[str]) -> None:
    def timed(*commands: str) -> None:
        for command in commands:
            add(command, site.time(*command.replace("NAMES", " ".join(names)).split()))

    timed("wait NAMES --for ready", "status", "status NAMES", "status --json", "status --usage",
          "logs --all", "logs --all --since 1h", "reload", "signal CONT NAMES", "exec s0 -- true")
    for line in ("status NAMES", "status --json", "history"):
        add(f"socket: {line}", time_request(site, line.replace("NAMES", " ".join(names))))
    deploy(site.scratch, "v2")
    timed("upgrade NAMES --soak 0", "rollback NAMES --soak 0", "restart NAMES", "terminate NAMES",
          "start NAMES", "kill NAMES", "start --all", "history", "history NAMES --json", "reexec")


def time_shape(add: Add, scratch: Scratch, text: str) -> None:
    port = free_port()
    deploy(scratch, "v1")
    site = Site(scratch, f"[supervisor]\nhttp = 127.0.0.1:{port}\n"
                "[defaults]\ndirectory = current\nready = delay 1ms\n" + text)
    add("check", scratch.time(LASTCALL, "check", "-c", site.config))
    began = time.monotonic()
    site.run()
    until_answer(site)
    site.time("wait", "--all", "--for", "ready")
    add("run", since(began))
    began = time.monotonic()
    fetch_metrics(port)
    add("/metrics", since(began))
    time_commands(add, site, [f"s{index}" for index in range(text.count("[service"))])
    site.process.kill()
    site.process.wait()
    began = time.monotonic()
    site.run()
    until_answer(site)
    add("take over", since(began))
    add("shutdown", site.time("shutdown"))


def growth(results: Results, rounds: int, peers: list) -> None:
    for shape in SHAPES:
        times = Results()
        for count in SIZES * rounds:
            with Scratch() as scratch:
                time_shape(lambda work, ms: times.add(work, count, ms), scratch,
                           shape(scratch, count))
        print(f"{shape.__name__.replace('_', ' ') + ', ms':<30}{SIZES[0]:>8}{SIZES[1]:>8}")
        for work, medians in times.medians():
            small, large = medians.values()
            print(f"  {work:<28}{small:>8.1f}{large:>8.1f}{large / small:>7.1f}x"
                  + ("  too steep" if large > RATIO_MAX * small else ""), flush=True)
