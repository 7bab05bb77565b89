"""Recycling by memory and by age, and the figures that it goes by."""
import json
import re
import time

import pytest

from harness import KeepAliveLoad, http_get, scale, wait_for

MB = 1 << 20


def usage(sup, name):
    report = json.loads(sup.cli("status", "--usage", "--json", name, code=None).stdout)
    return report["services"][0]


def wait_generation(sup, name, number):
    return sup.wait_until(name, lambda entry: entry["generation"] >= number
                          and entry["state"] == "ready")


def test_a_leaking_server_is_recycled_and_no_request_fails(lc):
    port = lc.port()
    sup = lc.start(f"""
        [service web]
        command = leaky-server -r 20
        listen = 127.0.0.1:{port}
        recycle_memory = 30M
    """)
    sup.wait_ready("web")
    recycles = scale(3, 10)
    with KeepAliveLoad(port) as load:
        for done in range(recycles):
            wait_for(lambda: len(load.bodies) > done + 1, "the next instance's answer")
        load.wait_more()
    assert load.failures == []
    assert sup.output().count("over recycle_memory (30.0M)") >= recycles


def test_old_instances_go_one_at_a_time_and_stay_on_their_release(lc):
    for release in ("one", "two"):
        lc.script(f"{release}/web", f"exec puppet -l 100 -n {release}")
    (lc.dir / "current").symlink_to("one")
    sup = lc.start("""
        [service web]
        command = ./web
        directory = current
        instances = 3
        overlap = no
        recycle_age = 1s
        soak = 10m
    """)
    lc.journal.wait("one start", 3)
    lc.run("ln", "-sfn", "two", "current")
    wait_generation(sup, "web", 2)
    running = 0
    for index, event in enumerate(lc.journal.events("start", "exit")):
        running += {"one start": 1, "one exit": -1}[event]
        assert running >= 2 or index < 3


@pytest.mark.parametrize("takeover", [False, True])
def test_the_whole_tree_counts(lc, takeover):
    lc.script("web", """
        (setsid leaky-server -r 500 -u 30 -g leak &)
        leaky-server -r 500 -u 30 -g leak
    """)
    sup = lc.start("[service web]\ncommand = ./web\nrecycle_memory = 50M\n")
    wait_for(lambda: usage(sup, "web")["processes"] == 3
             and usage(sup, "web")["uptime"] > 2.5, "the instance to be seen under its limit")
    if takeover:
        sup.crash()
        sup.start()
    lc.write("leak", "")
    sup.wait_output("over recycle_memory")


def test_pages_that_workers_share_count_once(lc):
    http = lc.port()
    sup = lc.start(f"""
        [supervisor]
        http = 127.0.0.1:{http}
        [service web]
        command = leaky-server -b 40 -f 4
        [service busy]
        command = sh -c 'until [ -e enough ]; do sh -c :; done; exec idle'
    """)
    wait_for(lambda: usage(sup, "web")["processes"] == 5, "the workers")
    assert 39 * MB < usage(sup, "web")["memory"] < 45 * MB
    [memory] = re.findall(r'memory_bytes\{service="web".*\} (\d+)', http_get(http, "/metrics")[1])
    assert 39 * MB < int(memory) < 45 * MB
    wait_for(lambda: usage(sup, "busy")["cpu"] >= 0.1, "its CPU time")
    lc.write("enough", "")
    assert "memory" not in sup.instance("web")


@pytest.mark.parametrize("settings, most_generations", [
    ("command = leaky-server -b 40 -r 20\nlisten = 127.0.0.1:{port}", 1),
    ("command = leaky-server -r 4000 -u 40", 1),
    ("command = sh -c 'sleep 2.5; exec leaky-server -b 40'", 2),
], ids=["when-ready", "at-once", "after-a-warm-up"])
def test_a_limit_that_a_fresh_instance_exceeds_is_reported_and_causes_no_loop(
        lc, settings, most_generations):
    sup = lc.start(f"[service web]\nrecycle_memory = 20M\n{settings.format(port=lc.port())}\n")
    sup.wait_output("a fresh instance already uses")
    reported = time.monotonic()
    generation = sup.instance("web")["generation"]
    # A measurement that falls in the middle of the warm-up sees growth, and costs one recycle.
    assert generation <= most_generations + 1
    wait_for(lambda: time.monotonic() - reported > 1.5, "another measurement")
    assert sup.instance("web")["generation"] == generation
    assert sup.output().count("a fresh instance") == 1


def test_a_limit_that_is_too_low_still_bounds_a_leak(lc):
    sup = lc.start(f"""
        [service web]
        command = leaky-server -b 10 -r 2000 -u 600 -g leak
        listen = 127.0.0.1:{lc.port()}
        recycle_memory = 5M
    """)
    sup.wait_output("a fresh instance already uses")
    lc.write("leak", "")
    sup.wait_output("recycling it")
    (lc.dir / "leak").unlink()


def test_a_recycle_that_fails_keeps_the_old_instance_and_waits(lc):
    port = lc.port()
    sup = lc.start(f"""
        [service web]
        command = sh -c 'mkdir once && exec leaky-server'
        listen = 127.0.0.1:{port}
        recycle_age = 1s
    """)
    pid = sup.wait_ready("web")["pid"]
    sup.wait_output("File exists")
    failed = time.monotonic()
    wait_for(lambda: time.monotonic() - failed > 2, "two more measurements")
    assert sup.output().count("recycling it") <= 1 + (time.monotonic() - failed) // 4
    assert int(http_get(port)[1]) == pid


def test_a_limit_that_a_reload_adds_applies_to_the_running_instance(lc):
    config = "[service web]\ncommand = puppet\n"
    sup = lc.start(config)
    sup.wait_ready("web")
    sup.write_config(config + "recycle_age = 1s\n")
    sup.cli("reload")
    sup.wait_output("reached recycle_age")
    wait_generation(sup, "web", 2)
