"""Keep-alive clients follow the traffic: through a soak, a revert, a canary and an upgrade."""
import collections
import contextlib
import os
import signal

import pytest

from harness import KeepAliveLoad, http_get, needs_program, wait_for
from harness.load import connection_to, exchange
from harness.servers import web_service

pytestmark = needs_program("node")


def ask(connection):
    return exchange(connection, "POST", "/", b"a body", {})[1]


def wait_until_all_reach(clients, wanted):
    wait_for(lambda: {ask(client) for client in clients} <= wanted, f"answers from {wanted}")


def connect(lc, address, count):
    return [lc.cleanups.enter_context(contextlib.closing(connection_to(address)))
            for _ in range(count)]


@pytest.mark.parametrize("server, unix", [("node on the socket", False), ("node on $PORT", True)])
def test_clients_leave_an_instance_that_stands_by_and_return_to_it(lc, server, unix):
    address = lc.dir / "web.sock" if unix else lc.port()
    sup = lc.start(web_service(lc, server, address if unix else f"127.0.0.1:{address}",
                               "soak = 10m"))
    old = sup.wait_ready("web")["pid"]
    clients = connect(lc, address, 4)
    with KeepAliveLoad(address) as load:
        wait_until_all_reach(clients, {"0.1"})
        upgrade = sup.cli_background("upgrade", "web")
        wait_until_all_reach(clients, {"0.2"})
        rollback = sup.cli_background("rollback", "web")
        wait_until_all_reach(clients, {"0.1"})
        assert (upgrade.wait(), rollback.wait()) == (1, 0)
    assert load.failures == [] and sup.wait_ready("web")["pid"] == old
    sockets = [ask(client) and client.sock for client in clients]
    assert None not in sockets and sockets == [ask(client) and client.sock for client in clients]


def test_instances_behind_relays_share_a_unix_socket_through_an_upgrade(lc):
    path = lc.dir / "web.sock"
    sup = lc.start(web_service(lc, "node on $PORT", path, "instances = 2", "grace = 10m"))
    assert sup.wait_ready("web")["handoff"] == "port"
    with KeepAliveLoad(path, clients=8) as load:
        sup.cli("upgrade", "web")
        load.wait_more()
    assert load.failures == [] and http_get(path)[1].endswith(".2")


def test_after_a_rolling_upgrade_clients_are_spread_over_the_instances(lc):
    port = lc.port()
    sup = lc.start(web_service(lc, "node on $PORT", f"127.0.0.1:{port}", "instances = 3"))
    sup.wait_ready("web")
    clients = connect(lc, port, 300)
    upgrade = sup.cli_background("upgrade", "web")
    while upgrade.poll() is None:
        [ask(client) for client in clients]
    [ask(client) for client in clients]
    counts = collections.Counter(ask(client) for client in clients)
    # Five standard deviations from 100.
    assert set(counts) == {"0.2", "1.2", "2.2"} and max(counts.values()) < 141, counts


def test_a_canary_gets_its_share_also_after_a_takeover(lc):
    port = lc.port()
    sup = lc.start(web_service(lc, "node on $PORT", f"127.0.0.1:{port}", "instances = 2"))
    sup.wait_ready("web")
    sup.cli("upgrade", "web", "--canary", "10%")
    for _ in range(2):
        # Five standard deviations from 50. An equal part would be 167.
        assert 16 < sum(http_get(port)[1].endswith(".2") for _ in range(500)) < 84
        sup.crash()
        sup.start()


@pytest.mark.parametrize("server", ["node on the socket", "node on $PORT"])
def test_responses_and_errors_are_counted_across_a_takeover_and_a_new_relay(lc, server):
    port = lc.port()
    sup = lc.start(web_service(lc, server, f"127.0.0.1:{port}", "health = http /",
                               "health_interval = 20ms"))
    if sup.wait_ready("web")["handoff"] == "socket":
        pytest.skip("has no relay here")
    assert [http_get(port, path)[0] for path in ("/", "/fail", "/")] == [200, 500, 200]
    sup.crash()
    sup.start()
    relay, = lc.processes("lastcall-relay")
    os.kill(relay, signal.SIGKILL)
    wait_for(lambda: lc.processes("lastcall-relay") not in ([], [relay]), "another relay")
    assert http_get(port, "/fail")[0] == 500
    entry = sup.instance("web")
    assert (entry["requests"], entry["errors"]) == (4, 2)
