"""HTTP clients that never retry, so that every lost request is counted."""
import collections
import contextlib
import http.client
import socket
import threading
import time

from .waiting import TIMEOUT_S, wait_for

# Leaves processor time for the servers, and keeps refused clients from spinning.
PAUSE_S = 0.002


class UnixConnection(http.client.HTTPConnection):
    def __init__(self, path):
        super().__init__("localhost")
        self.path = str(path)

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.connect(self.path)
        self.sock.settimeout(TIMEOUT_S)


def connection_to(address):
    """`address` is a port on 127.0.0.1, a (host, port) pair or the path of a Unix socket."""
    if isinstance(address, int):
        address = ("127.0.0.1", address)
    if isinstance(address, tuple):
        return http.client.HTTPConnection(*address, timeout=TIMEOUT_S)
    return UnixConnection(address)


def exchange(connection, method, path, body, headers):
    connection.request(method, path, body, headers)
    response = connection.getresponse()
    return response.status, response.read().decode()


def http_get(address, path="/"):
    """Returns the status and the body."""
    with contextlib.closing(connection_to(address)) as connection:
        return exchange(connection, "GET", path, None, {"Connection": "close"})


def refuses(address):
    with contextlib.closing(connection_to(address)) as connection:
        try:
            connection.connect()
        except (ConnectionRefusedError, FileNotFoundError):
            return True
    return False


class Load:
    """Clients that run inside a `with` block, which is entered once one has had an answer.

    `bodies` counts the answers with status 200 and `ok` is their sum. `failures` describes every
    other outcome; `refused` and `broken` split it by whether a connection was made.
    """

    def __init__(self, address, clients=4, path="/", limit_s=900):
        self.address, self.path = address, path
        self.deadline = time.monotonic() + limit_s
        self.bodies = collections.Counter()
        self.ok = 0
        self.refused, self.broken = [], []
        self.lock = threading.Lock()
        self.ended = threading.Event()
        self.threads = [threading.Thread(target=self.client, daemon=True) for _ in range(clients)]

    @property
    def failures(self):
        return self.refused + self.broken

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        try:
            wait_for(lambda: self.ok or self.failures, "the first answer")
        except AssertionError:
            self.ended.set()
            raise
        return self

    def __exit__(self, *exception):
        self.ended.set()
        for thread in self.threads:
            thread.join()
        assert time.monotonic() < self.deadline, "the load ran out before the test did"

    def wait_more(self, answers=20):
        """Returns once that many more requests have been answered."""
        target = self.ok + answers
        wait_for(lambda: self.ok >= target, f"{answers} more answers")

    def client(self):
        with contextlib.closing(connection_to(self.address)) as connection:
            while not self.ended.wait(PAUSE_S) and time.monotonic() < self.deadline:
                try:
                    self.count(*self.request(connection))
                except (OSError, http.client.HTTPException) as error:
                    refused = isinstance(error, (ConnectionRefusedError, FileNotFoundError))
                    (self.refused if refused else self.broken).append(repr(error))
                    connection.close()

    def count(self, status, body):
        with self.lock:
            if status == 200:
                self.ok += 1
                self.bodies[body] += 1
            else:
                self.broken.append(f"status {status}")


class RequestLoad(Load):
    """One connection for each GET."""

    def request(self, connection):
        return http_get(self.address, self.path)


class KeepAliveLoad(Load):
    """POSTs on one connection, and a new one only when the server says `Connection: close`."""

    def request(self, connection):
        return exchange(connection, "POST", self.path, b"a body", {})
