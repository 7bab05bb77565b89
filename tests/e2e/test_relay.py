"""The relay program alone. The test is both its client and its backend."""
import contextlib
import functools
import os
import random
import resource
import select
import signal
import socket
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import SANITIZED, TIMEOUT_S, descriptors, proc_status, scale, wait_for

RELAY = "lastcall-relay"
GET = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"
POST = b"POST / HTTP/1.1\r\nContent-Length: %d\r\n\r\n"
SIZED = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n"
HI = SIZED % 2 + b"hi"
BYE = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nhi"
UPGRADE = b"Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
MODES = ["http", "tcp", "auto", "socket"]
MIB = 1 << 20
HUGE = 1 << 40


def listening(host="127.0.0.1", port=0):
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError:
        if family == socket.AF_INET6:
            pytest.skip("needs IPv6")
        raise
    listener.settimeout(TIMEOUT_S)
    return listener


def read(peer, size):
    """Fewer bytes only at the end of file."""
    data = bytearray()
    while len(data) < size and (more := peer.recv(min(size - len(data), MIB))):
        data += more
    return bytes(data)


def read_all(peer):
    return read(peer, HUGE)


def read_head(peer):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := peer.recv(1)):
        head += byte
    return head


def expect(peer, data):
    assert read(peer, len(data)) == data


def passes(sender, receiver, data):
    sender.sendall(data)
    expect(receiver, data)


def abort(peer):
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    peer.close()


def readable(peer, seconds=0):
    poll = select.poll()
    poll.register(peer, select.POLLIN)
    return bool(poll.poll(seconds * 1000))


def fill(peer):
    """Sends until nothing more is taken, and returns how much that was."""
    sent = 0
    peer.settimeout(0.5)
    with contextlib.suppress(TimeoutError):
        while sent < 256 * MIB:
            sent += peer.send(bytes(65536))
    peer.settimeout(TIMEOUT_S)
    return sent


class Relay:
    """Started as the supervisor does it: listeners from descriptor 3, and its signals blocked."""

    def __init__(self, lc, keep, mode="http", listeners=None, host="127.0.0.1", files=None,
                 early=None):
        self.keep = keep
        self.listeners = [self.keep(each) for each in listeners or [listening()]]
        self.port = lc.port()
        self.backend = self.keep(listening(host, self.port))

        def prepare():
            for at, copy in enumerate([os.dup2(each.fileno(), 200 + at)
                                       for at, each in enumerate(self.listeners)]):
                os.dup2(copy, 3 + at)
                os.close(copy)
            os.set_blocking(3, True)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGTERM])
            if files:
                resource.setrlimit(resource.RLIMIT_NOFILE, files)
            if early:
                os.kill(os.getpid(), early)

        self.log = lc.dir / f"relay-{self.port}.log"
        with open(self.log, "w") as log:
            self.process = lc.spawn(RELAY, mode, self.port, executable=lc.lastcall,
                                    preexec_fn=prepare, stderr=log, close_fds=False,
                                    env={"LISTEN_FDS": len(self.listeners)})
        self.pid = self.process.pid

    def connect(self, data=b"", listener=0):
        client = self.keep(socket.socket(self.listeners[listener].family))
        client.settimeout(TIMEOUT_S)
        client.connect(self.listeners[listener].getsockname())
        client.sendall(data)
        return client

    def accept(self):
        server = self.keep(self.backend.accept()[0])
        server.settimeout(TIMEOUT_S)
        return server

    def request(self, server=None):
        """The next request's connection and head. The relay closes unused ones as it likes."""
        server = server or self.accept()
        while not (head := read_head(server)):
            server.close()
            server = self.accept()
        return server, head

    def open(self, data=GET):
        """A client, and the backend's end, from which the request's head has been read."""
        return self.connect(data), self.request()[0]

    def served(self):
        client, server = self.open()
        passes(server, client, HI)
        return client, server

    def sleeping(self):
        status = proc_status(self.pid)
        return not status or status["State"][0] in "SZ"

    def signal(self, number):
        """Returns once it has been acted on."""
        self.process.send_signal(number)
        wait_for(lambda: not int(proc_status(self.pid).get("ShdPnd", "0"), 16) and self.sleeping())

    @contextlib.contextmanager
    def frozen(self):
        wait_for(self.sleeping)
        self.process.send_signal(signal.SIGSTOP)
        wait_for(lambda: proc_status(self.pid)["State"][0] == "T")
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def memory(self):
        return int(proc_status(self.pid)["RssAnon"].split()[0]) * 1024

    def sockets(self):
        return sum(name.startswith("socket:") for name in descriptors(self.pid).values())

    def wait_exit(self):
        assert self.process.wait(TIMEOUT_S) == 0, self.log.read_text()


@pytest.fixture
def start(lc):
    """The sockets are closed first, as the relay does not leave while a peer has work for it."""
    with contextlib.ExitStack() as sockets:
        yield functools.partial(Relay, lc, sockets.enter_context)


@pytest.fixture
def relay(start):
    return start()


def test_every_kind_of_listener_is_served_and_names_its_client(lc, start):
    unix = socket.create_server(str(lc.dir / "web.sock"), family=socket.AF_UNIX)
    mapped = socket.create_server(("::ffff:127.0.0.1", 0), family=listening("::1").family,
                                  dualstack_ipv6=True)
    relay = start(listeners=[listening(), listening("::1"), mapped, unix])
    for at, added in enumerate([b", 127.0.0.1", b", ::1", b", 127.0.0.1", b""]):
        client = relay.connect(b"GET / HTTP/1.1\r\nX-Forwarded-For: far\r\n\r\n", at)
        server, head = relay.request()
        assert head == b"GET / HTTP/1.1\r\nX-Forwarded-For: far%s\r\n\r\n" % added
        passes(server, client, HI)


def test_a_backend_on_ipv6_is_found(start):
    start(host="::1").served()


def test_bodies_stream_both_ways_after_100_continue(relay):
    client, server = relay.open(b"POST / HTTP/1.1\r\nExpect: 100-continue\r\n"
                                b"Transfer-Encoding: chunked\r\n\r\n")
    passes(server, client, b"HTTP/1.1 100 Continue\r\n\r\n")
    passes(client, server, b"5\r\nhel")
    passes(server, client, b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n"
                           b"Connection: close\r\n\r\n2\r\nh")
    passes(client, server, b"lo\r\n0\r\nSum: 1\r\n\r\n")
    passes(server, client, b"i\r\n0\r\n\r\n")
    assert read_all(client) == b""


def test_an_upload_goes_on_after_an_early_answer(relay):
    client, server = relay.open(POST % 4)
    passes(server, client, HI)
    passes(client, server, b"late")
    client.sendall(GET)
    passes(relay.request(server)[0], client, HI)


@pytest.mark.parametrize("mode", MODES)
def test_large_bodies_arrive_intact_in_both_directions_at_once(start, mode):
    relay = start(mode)
    body = random.Random(1).randbytes(20 * MIB)
    client, server = relay.open(POST % len(body))
    with ThreadPoolExecutor(3) as pool:
        pool.submit(client.sendall, body)
        pool.submit(server.sendall, SIZED % len(body) + body)
        upload = pool.submit(read, server, len(body))
        assert read_head(client) == SIZED % len(body)
        assert [read(client, len(body)) == body, upload.result() == body] == [True, True]


@pytest.mark.parametrize("mode", MODES)
def test_a_peer_that_does_not_read_holds_up_only_its_sender(start, mode):
    relay = start(mode)
    client, server = relay.open(POST % HUGE)
    passes(server, client, SIZED % HUGE)
    before = relay.memory()
    up, down = fill(client), fill(server)
    assert max(up, down) < 128 * MIB
    assert SANITIZED or relay.memory() - before < MIB
    relay.served()
    assert (len(read(server, up)), len(read(client, down))) == (up, down)


def test_a_close_delimited_body_ends_the_connection(relay):
    client, server = relay.open()
    server.sendall(b"HTTP/1.0 200 OK\r\n\r\nall of it")
    server.close()
    assert read_all(client) == b"HTTP/1.0 200 OK\r\nConnection: close\r\n\r\nall of it"


def test_a_half_closed_client_gets_every_answer(relay):
    client = relay.connect(GET * 2)
    client.shutdown(socket.SHUT_WR)
    server = relay.request()[0]
    server.sendall(HI)
    relay.request(server)[0].sendall(HI)
    assert read_all(client) == HI * 2


@pytest.mark.parametrize("request_", [GET, POST % 9])
def test_the_backend_learns_that_a_client_has_left(relay, request_):
    client, server = relay.open(request_)
    client.close()
    assert read_all(server) == b""
    server.close()
    wait_for(lambda: relay.sockets() == 1)


def test_an_accepted_upgrade_is_a_tunnel_even_in_a_drain(relay):
    relay.signal(signal.SIGUSR1)
    client, server = relay.open(b"GET / HTTP/1.1\r\n" + UPGRADE + b"\x81early")
    assert not readable(server)
    passes(server, client, b"HTTP/1.1 101 Switching Protocols\r\n" + UPGRADE + b"\x82hello")
    expect(server, b"\x81early")
    client.shutdown(socket.SHUT_WR)
    assert read_all(server) == b""
    server.sendall(b"\x88bye")
    server.close()
    assert read_all(client) == b"\x88bye"
    wait_for(lambda: relay.sockets() == 1)


def test_tcp_mode_lets_the_server_speak_first_and_end_first(start):
    relay = start("tcp")
    client, server = relay.connect(), relay.accept()
    server.sendall(b"220 hello\r\n")
    server.shutdown(socket.SHUT_WR)
    assert read_all(client) == b"220 hello\r\n"
    passes(client, server, GET)
    client.close()
    assert read_all(server) == b""
    wait_for(lambda: relay.sockets() == 1)


@pytest.mark.parametrize("head, status", [
    (b"POST / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", b"400"),
    (b"GET / HTTP/1.1\r\nCookie: ", b"431"),
])
def test_a_refusal_reaches_a_client_that_is_still_sending(relay, head, status):
    client = relay.connect(head + b"x" * 16 * MIB)
    assert read_all(client).startswith(b"HTTP/1.1 " + status)
    assert read_all(relay.accept()) == b""


def test_the_backends_refusal_of_an_upload_reaches_the_client(relay):
    client, server = relay.open(POST % (16 * MIB))
    server.sendall(BYE)
    server.close()
    client.sendall(bytes(16 * MIB))
    assert read_all(client) == BYE


def test_a_client_outlives_the_backends_idle_connection(relay):
    client, server = relay.served()
    server.close()
    wait_for(lambda: relay.sockets() == 2)
    client.sendall(GET)
    passes(relay.request()[0], client, HI)


def test_the_relay_closes_an_idle_backend_connection_before_a_server_would(relay):
    client, server = relay.served()
    assert read_all(server) == b""
    assert not readable(client)


def test_a_request_that_crosses_the_backends_close_is_sent_again(relay):
    # Of two sockets that become ready together, either may be handled first.
    for close_first in (True, False):
        client, server = relay.served()
        with relay.frozen():
            steps = [server.close, lambda: client.sendall(POST % 4 + b"once")]
            for step in steps if close_first else reversed(steps):
                step()
        server = relay.request()[0]
        expect(server, b"once")
        passes(server, client, HI)


def ending_of(peer):
    """What is left to read, and whether a reset ended it."""
    data = b""
    try:
        while more := peer.recv(MIB):
            data += more
    except ConnectionResetError:
        return data, True
    return data, False


@pytest.mark.parametrize("end", [socket.socket.close, abort])
def test_a_post_that_the_backend_has_read_is_never_sent_again(relay, end):
    client, server = relay.served()
    client.sendall(POST % 0)
    current = relay.request(server)[0]
    end(current)
    data, reset = ending_of(client)
    if current is server:
        assert (data, reset) == (b"", end is abort)
    client, server = relay.open(POST % 0)
    end(server)
    assert read_all(client).startswith(b"HTTP/1.1 502 ")
    assert "502 to 127.0.0.1: the server closed the connection" in relay.log.read_text()
    assert not readable(relay.backend)


@pytest.mark.parametrize("end", [socket.socket.close, abort])
def test_a_get_that_the_backend_drops_is_sent_again_but_not_for_ever(relay, end):
    client, server = relay.served()
    client.sendall(GET)
    end(relay.request(server)[0])
    passes(relay.request()[0], client, HI)
    client, server = relay.open()
    end(server)
    end(relay.request()[0])
    assert read_all(client).startswith(b"HTTP/1.1 502 ")


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("start_of_response", [b"HTTP/1.1 200 OK\r\n\r\n", SIZED % 100])
def test_a_reset_from_the_backend_is_passed_on(start, mode, start_of_response):
    client, server = start(mode).open()
    server.sendall(start_of_response + b"half")
    read_head(client)
    expect(client, b"half")
    abort(server)
    assert ending_of(client) == (b"", True)


@pytest.mark.parametrize("mode", MODES)
def test_a_reset_from_the_client_is_passed_on(start, mode):
    client, server = start(mode).open(POST % 100)
    abort(client)
    assert ending_of(server) == (b"", True)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("head, event", [(b"", b"data: 1\n\n"),
                                         (b"Transfer-Encoding: chunked\r\n", b"1\r\na\r\n")])
def test_a_stream_is_not_held_back(start, mode, head, event):
    client, server = start(mode).open()
    server.sendall(b"HTTP/1.1 200 OK\r\nConnection: close\r\n%s\r\n" % head)
    read_head(client)
    for _ in range(3):
        passes(server, client, event)


def test_refusals_are_logged_with_their_cause_at_a_limited_rate(relay):
    for _ in range(30):
        assert read_all(relay.connect(b"GET / HTTP/1.1\r\nNo colon\r\n\r\n"))[9:12] == b"400"
    client, server = relay.open()
    server.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 1, 2\r\n\r\n")
    assert read_all(client)[9:12] == b"502"
    *refusals, last = relay.log.read_text().splitlines()
    assert set(refusals) == {"lastcall-relay: 400 to 127.0.0.1 for a bad request: "
                             "a header line is not NAME: VALUE"} and len(refusals) < 30
    assert "502" in last and "two different values of Content-Length" in last


@pytest.mark.parametrize("after_http", [False, True])
@pytest.mark.parametrize("greeting", [b"\x16\x03\x01", b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
                                      b"PING\r\n"])
def test_auto_copies_what_is_not_http(start, after_http, greeting):
    relay = start("auto")
    if after_http:
        relay.served()
    client, server = relay.connect(greeting), relay.accept()
    expect(server, greeting)
    passes(server, client, b"\0anything")
    passes(client, server, GET)


def test_auto_waits_for_neither_side_of_an_unknown_protocol(start):
    relay = start("auto")
    client, server = relay.connect(), relay.accept()
    passes(server, client, b"220 hello\r\n")
    passes(client, server, GET)
    client, server = relay.connect(b"hello"), relay.accept()
    expect(server, b"hello")
    passes(server, client, b"olleh")


def test_auto_recognises_a_request_that_comes_in_pieces(start):
    relay = start("auto")
    client, server = relay.connect(), relay.accept()
    for piece in (b"GE", b"T / HTT"):
        passes(client, server, piece)
    client.sendall(b"P/1.1\r\nHost: a\r\n\r\n")
    assert read_head(server) == b"P/1.1\r\nHost: a\r\nX-Forwarded-For: 127.0.0.1\r\n\r\n"
    passes(server, client, HI)


def test_a_passed_socket_gets_every_byte_as_it_was_sent(start):
    relay = start("socket")
    for request, response in [(b"GET / HTTP/1.1\nX-Real-IP: a\n\n", b"HTTP/1.1 200\nA : b\n\n"),
                              (b"GET / HTTP/1.1\r\nNo colon\r\n\r\n", b"nor is this HTTP")]:
        client, server = relay.connect(request), relay.accept()
        expect(server, request)
        server.sendall(response)
        server.close()
        assert ending_of(client) == (response, False)


def test_a_drain_of_a_passed_socket_closes_after_the_last_pipelined_request(start):
    relay = start("socket")
    client, server = relay.connect(GET * 2), relay.accept()
    expect(server, GET * 2)
    relay.signal(signal.SIGUSR1)
    server.sendall(HI * 2)
    assert read_all(client) == HI + BYE
    assert read_all(server) == b""


def test_pipelined_requests_survive_a_backend_that_closes_after_each(relay):
    client = relay.connect(GET * 3)
    for _ in range(3):
        with relay.request()[0] as server:
            server.sendall(BYE)
    assert read_all(client) == BYE.replace(b"close", b"keep-alive") * 2 + BYE


def test_a_drain_keeps_idle_clients_until_it_can_ask_them_to_leave(relay):
    idle, server = relay.served()
    busy, working = relay.open()
    relay.signal(signal.SIGUSR1)
    working.sendall(HI)
    assert read_all(busy) == BYE
    assert not readable(idle)
    idle.sendall(GET)
    relay.request(server)[0].sendall(HI)
    assert read_all(idle) == BYE


def test_a_drain_answers_the_pipelined_requests_it_has_and_no_more(relay):
    client, server = relay.open(GET * 2)
    client.sendall(GET)
    relay.signal(signal.SIGUSR1)
    for _ in range(2):
        passes(server, client, HI)
        client.sendall(GET)
        server = relay.request(server)[0]
    server.sendall(HI)
    assert read_all(client) == BYE


def test_a_drain_signal_before_the_start_counts(start):
    client, server = start(early=signal.SIGUSR1).open()
    server.sendall(HI)
    assert read_all(client) == BYE


@pytest.mark.parametrize("mode", ["http", "tcp"])
def test_a_stop_signal_before_the_start_leaves_the_queue(start, mode):
    listener = listening()
    with socket.create_connection(listener.getsockname()):
        start(mode, [listener], early=signal.SIGTERM).wait_exit()
        assert readable(listener)


@pytest.mark.parametrize("mode", ["http", "tcp"])
def test_a_stop_delivers_what_the_backend_sent_and_leaves_the_queue(start, mode):
    relay = start(mode)
    idle, idle_server = relay.served()
    slow, server = relay.open()
    passes(server, slow, SIZED % HUGE)
    sent = fill(server)
    server.close()
    idle_server.close()
    relay.signal(signal.SIGTERM)
    relay.connect(GET)
    assert read_all(idle) == b""
    assert len(read_all(slow)) == sent
    relay.wait_exit()
    assert readable(relay.listeners[0])


def test_a_dead_backend_does_not_cost_the_queue(relay):
    relay.served()
    relay.backend.close()
    with relay.frozen():
        clients = [relay.connect(GET) for _ in range(20)]
    wait_for(relay.sleeping)
    relay.signal(signal.SIGTERM)
    assert not any(map(readable, clients))
    for _ in clients:
        relay.listeners[0].accept()[0].close()


def test_a_backend_that_stays_away_means_502_until_it_is_back(relay):
    relay.backend.close()
    for _ in range(3):
        assert read_all(relay.connect(GET)).startswith(b"HTTP/1.1 502 ")
    assert relay.log.read_text().count("not listening") == 3
    relay.backend = relay.keep(listening(port=relay.port))
    relay.served()


@pytest.mark.parametrize("mode", ["http", "tcp"])
def test_short_of_files_it_sleeps_and_clients_wait_their_turn(start, mode):
    relay = start(mode, files=(24, 24))
    clients = [relay.connect(GET) for _ in range(30)]
    wait_for(lambda: "Too many open files" in relay.log.read_text() and relay.sleeping())
    for client in clients:
        with client, relay.request()[0] as server:
            passes(server, client, HI)
    assert relay.log.read_text().count("\n") == 1


def test_it_recovers_when_files_run_out_unexpectedly(relay):
    old, server = relay.served()
    assert read_all(server) == b""
    limits = resource.prlimit(relay.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(relay.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    old.sendall(GET)
    new = relay.connect(GET)
    wait_for(lambda: relay.log.read_text() and relay.sleeping())
    resource.prlimit(relay.pid, resource.RLIMIT_NOFILE, limits)
    for _ in range(2):
        relay.request()[0].sendall(HI)
    expect(old, HI)
    expect(new, HI)


def test_a_listener_that_is_shut_down_is_let_go(start):
    relay = start(listeners=[listening(), listening()])
    relay.listeners[1].shutdown(socket.SHUT_RDWR)
    relay.served()
    name = descriptors(os.getpid())[relay.listeners[1].fileno()]
    wait_for(lambda: name not in descriptors(relay.pid).values() and relay.sleeping())


def test_idle_connections_pass_the_soft_limit_and_hold_no_buffers(lc, start):
    count = scale(500, 5000)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < 2 * count + 100:
        pytest.skip("needs a higher hard limit on files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    lc.cleanups.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
    relay = start(files=(64, hard))
    relay.served()
    before = relay.memory()
    for _ in range(count):
        client, server = relay.open()
        with server:
            passes(server, client, SIZED % 30000 + bytes(30000))
    wait_for(lambda: relay.sockets() == count + 2)
    print(f"{(relay.memory() - before) // count} bytes for each idle connection")
    assert SANITIZED or relay.memory() - before < count * 2048
    relay.signal(signal.SIGTERM)
    relay.wait_exit()


@pytest.mark.parametrize("arguments, listeners, code, words", [
    ("udp 80", "1", 2, "usage"),
    ("http 80", None, 2, "usage"),
    ("http 65536", "1", 2, "PORT"),
    ("tcp 80", "0", 2, "LISTEN_FDS"),
    ("tcp 80", "1", 1, "descriptor 3"),
])
def test_bad_usage_is_explained(lc, arguments, listeners, code, words):
    result = lc.run(RELAY, *arguments.split(), env={"LISTEN_FDS": listeners}, code=code,
                    executable=lc.lastcall, stdout=subprocess.DEVNULL)
    assert words in result.stderr
