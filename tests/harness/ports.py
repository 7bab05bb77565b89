"""Loopback ports that no other test, and no outgoing connection, will take."""
import random
import socket

# Below the kernel's usual ephemeral range, and below those from which $PORT is picked.
PORTS = range(10000, 12000)


def reserve_port():
    """Returns a free port, and the socket whose abstract name reserves it until closed."""
    while True:
        port = random.SystemRandom().choice(PORTS)
        reservation = socket.socket(socket.AF_UNIX)
        try:
            reservation.bind(f"\0test-port-{port}")
            with socket.socket() as trial:
                trial.bind(("127.0.0.1", port))
            return port, reservation
        except OSError:
            reservation.close()
