"""SIGKILL at random moments, while services start, stop and upgrade under load."""
import collections
import contextlib
import os
import random
import signal
import time

import pytest

from harness import KeepAliveLoad, RequestLoad, needs_root, scale, wait_for
from harness.crashing import keeper_of

# Each says how many lines it wrote. A second copy of an instance would find the lock taken.
TALKER = """
    exec 9> "lock.$LASTCALL_INSTANCE"
    flock -n 9 || echo "$LASTCALL_INSTANCE" >> duplicates
    n=0
    trap 'echo "$LASTCALL_INSTANCE.$LASTCALL_GENERATION $n" >> totals; exit' TERM
    while :; do
        echo "$LASTCALL_INSTANCE.$LASTCALL_GENERATION $((n + 1))"
        n=$((n + 1))
        [ $((n % 5)) != 0 ] || sleep .02
    done
"""
OPERATIONS = [("upgrade", "web"), ("upgrade", "api"), ("restart", "web"), ("restart", "talker"),
              ("terminate", "talker"), ("start", "talker"), ("reload",)]


def start(lc, user):
    web, api = lc.port(), lc.port()
    sup = lc.start(f"""
        [defaults]
        grace = 2m
        drain_timeout = 1m
        [service web]
        command = http-server web
        listen = 127.0.0.1:{web}
        instances = 2
        [service api]
        command = http-server api
        listen = 127.0.0.1:{api}
        handoff = http
        [service talker]
        command = {lc.script("talker", TALKER)}
        instances = 3
        on_shutdown = sh -c 'echo $LASTCALL_INSTANCE.$LASTCALL_GENERATION >> hooks'
        log = talker.log
        log_format = plain
        log_max_size = 0
    """, user=user)
    sup.wait_ready("web", "api", "talker")
    return sup, web, api


def crash_at_random(sup, dice, with_keeper):
    """The pauses pick the moment of the kill. They wait for nothing."""
    keeper = keeper_of(sup) if with_keeper else None
    clients = [sup.cli_background(*operation) for operation in dice.sample(OPERATIONS, 2)]
    time.sleep(dice.choice([0.005, 0.02, 0.08]) * dice.random())
    if keeper is not None:
        sup.signal(signal.SIGSTOP)
        os.kill(keeper, signal.SIGKILL)
    sup.crash()
    for client in clients:
        client.communicate()
    crashes = 1
    if dice.random() < 0.25:
        sup.start(wait=False)
        time.sleep(0.01 * dice.random())
        sup.crash()
        crashes += 1
    sup.start()
    return crashes


def check_processes(lc, sup):
    sup.cli("start", "--all")

    def settled():
        entries = sup.status()["services"]
        pids = sorted(entry["pid"] or 0 for entry in entries if entry["name"] != "talker")
        return (len(entries) == 6 and all(entry["state"] == "ready" for entry in entries)
                and pids == sorted(lc.processes("http-server"))
                and len(lc.processes("lastcall-relay")) == 3
                and len(lc.processes("lastcall-keeper")) == 1)

    wait_for(settled, "one generation of each instance")
    sup.cli("shutdown")
    wait_for(lambda: not lc.processes(), "the last process")
    assert not (lc.dir / "duplicates").exists()
    hooks = collections.Counter((lc.dir / "hooks").read_text().split())
    assert set(hooks.values()) == {1}


def check_log(lc):
    seen = collections.defaultdict(set)
    for line in (lc.dir / "talker.log").read_text().splitlines():
        writer, number = line.split()
        seen[writer].add(int(number))
    totals = dict(line.split() for line in (lc.dir / "totals").read_text().splitlines())
    assert totals
    for writer in {*seen, *totals}:
        count = max(int(totals.get(writer, 0)), *seen[writer], 0)
        assert seen[writer] == set(range(1, count + 1)), writer
    return sum(map(len, seen.values()))


@pytest.mark.parametrize("with_keeper", [False, True], ids=["alone", "with the keeper"])
@pytest.mark.parametrize("user", [None, pytest.param("nobody", marks=needs_root)])
def test_nothing_is_lost_or_doubled(lc, user, with_keeper):
    dice = random.Random(4)
    sup, web, api = start(lc, user)
    crashes = 0
    with contextlib.ExitStack() as stack:
        loads = [stack.enter_context(RequestLoad(web, clients=2)),
                 stack.enter_context(KeepAliveLoad(web, clients=2)),
                 stack.enter_context(KeepAliveLoad(api, clients=2))]
        while crashes < scale(30, 500):
            crashes += crash_at_random(sup, dice, with_keeper)
    check_processes(lc, sup)
    if not with_keeper:
        assert [load.failures for load in loads] == [[], [], []]
        lines = check_log(lc)
        print(crashes, "crashes,", sum(load.ok for load in loads), "requests,", lines, "lines")
