"""Long use leaves memory and descriptors where they were."""
import socket

from harness import SANITIZED, alive, children, descriptors, proc_status, scale, wait_for

INSTANCES = 20
# One page more for each of a few buffers. At full size, a leak of a byte a restart exceeds it.
SLACK_KIB = 64


def ask(sup, line):
    with socket.socket(socket.AF_UNIX) as control:
        control.connect(str(sup.socket))
        control.sendall(line.encode() + b"\n")
        reply = control.makefile().read()
    assert reply.splitlines()[-1] == "ok", reply


def test_memory_and_descriptors_are_flat(lc):
    port = lc.port()

    def config(turn):
        return f"""
            [defaults]
            soak = 0
            [service workers]
            command = idle
            instances = {INSTANCES}
            [service web]
            command = http-server
            listen = 127.0.0.1:{port}
            on_shutdown = true
            [service changing]
            command = idle {turn}
            ready = delay 1ms
            log = changing.log
            [service passing-{turn}]
            command = echo hello
            type = oneshot
        """

    def use(turns):
        for turn in turns:
            for _ in range(100 // INSTANCES):
                ask(sup, "restart workers")
            ask(sup, "upgrade web")
            sup.write_config(config(turn))
            ask(sup, "reload")
        return int(proc_status(sup.pid)["RssAnon"].split()[0]), len(descriptors(sup.pid))

    sup = lc.start(config(0))
    warm = scale(10, 50)
    memory, open_files = use(range(1, warm + 1))
    memory_after, _ = use(range(warm + 1, warm + 1 + scale(20, 1000)))
    print(f"{memory} KiB and {open_files} descriptors, then {memory_after} KiB and",
          len(descriptors(sup.pid)))
    # ASan holds freed memory back, and reports leaks itself.
    assert SANITIZED or memory_after <= memory + SLACK_KIB
    wait_for(lambda: len(descriptors(sup.pid)) <= open_files, "as few descriptors as before")
    wait_for(lambda: all(map(alive, children(sup.pid))), "no zombie")
