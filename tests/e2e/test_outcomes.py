"""What follows a failure, and what users are told of it."""
import os
import signal

import pytest

from harness import alive, http_get, wait_for

STUBBORN = "sh -c \"trap '' TERM; echo >&3; exec idle\"\nready = fd 3"


def crash(sup, name, after_s=0):
    """Kills the instance once it has run so long, and returns its entry."""
    entry = sup.wait_until(name, lambda e: e["state"] == "ready" and e["uptime"] > after_s)
    os.kill(entry["pid"], signal.SIGKILL)
    wait_for(lambda: not alive(entry["pid"]), "the crash")
    return entry


def test_crashes_after_a_second_back_off_and_show_in_status(lc):
    sup = lc.start("[service web]\ncommand = idle\nrestart_delay = 1h\nrestart_max_delay = 1h\n")
    first = crash(sup, "web", 1.1)
    sup.wait_until("web", lambda e: e["pid"] not in (first["pid"], None))
    assert "SIGKILL" in sup.cli("status").stdout
    crash(sup, "web", 1.1)
    sup.wait_state("web", "backoff")


def test_crashes_after_a_second_count_toward_the_limit(lc):
    sup = lc.start("[service web]\ncommand = puppet -o -x 7 -l 1100\nrestart_limit = 2\n")
    assert sup.wait_state("web", "failed")["last_exit"]["code"] == 7
    assert lc.journal.count("web start") == 2


@pytest.mark.parametrize("run_ms", [0, 1100])
def test_clean_exits_do_not_count(lc, run_ms):
    sup = lc.start(f"[service worker]\ncommand = puppet -o -l {run_ms}\nrestart_limit = 1\n")
    lc.journal.wait("worker start", 3)
    assert sup.instance("worker")["state"] != "failed"


def start_behind_a_migration(lc, keys=""):
    port = lc.port()
    sup = lc.start(f"""
        [supervisor]
        http = 127.0.0.1:{port}
        [service migrate]
        type = oneshot
        command = test ! -e broken
        [service web]
        command = idle
        needs = migrate
        {keys}
    """)
    sup.wait_ready("web")
    lc.write("broken", "")
    sup.cli("start", "migrate", code=1)
    return sup, port


def test_a_oneshot_that_fails_again_leaves_what_runs_on_it_alone(lc):
    sup, port = start_behind_a_migration(lc)
    assert http_get(port, "/ready")[0] == 200
    old = crash(sup, "web")
    sup.wait_until("web", lambda e: e["state"] == "ready" and e["pid"] != old["pid"])
    sup.cli("restart", "web")
    sup.cli("terminate", "web")
    assert "needs migrate, which has failed" in sup.cli("start", "web", code=1).stderr


@pytest.mark.parametrize("overlap", ["yes", "no"])
def test_no_new_release_starts_on_a_failed_oneshot(lc, overlap):
    sup, _ = start_behind_a_migration(lc, f"overlap = {overlap}")
    pid = sup.instance("web")["pid"]
    assert "needs migrate, which has failed" in sup.cli("upgrade", "web", code=1).stderr
    assert sup.instance("web")["pid"] == pid


@pytest.mark.parametrize("command", ["upgrade", "restart"])
def test_a_replacement_says_that_it_took_sigkill(lc, command):
    sup = lc.start(f"[service worker]\ncommand = {STUBBORN}\ngrace = 200ms\n")
    sup.wait_ready("worker")
    done = sup.cli(command, "worker")
    assert "worker" in done.stderr and "SIGKILL" in done.stderr


@pytest.mark.parametrize("options", [[], ["--no-wait"]])
def test_terminate_names_the_dependents_that_it_stops(lc, options):
    sup = lc.start("""
        [defaults]
        command = idle
        [service db]
        [service api]
        needs = db
        [service mailer]
        needs = api
        [service idle]
        needs = db
        autostart = no
    """)
    sup.wait_ready("mailer")
    said = sup.cli("terminate", "db", *options).stderr
    assert "mailer, api" in said and "idle" not in said


def test_an_unhealthy_instance_is_replaced_before_its_grace_is_over(lc):
    sup = lc.start(f"""
        [service web]
        command = {STUBBORN.replace(chr(10), chr(10) + 8 * " ")}
        overlap = yes
        grace = 1h
        health = exec sh -c 'test ! -e sick.$MAINPID'
        health_interval = 20ms
    """)
    hung = sup.wait_ready("web")["pid"]
    lc.write(f"sick.{hung}", "")
    wait_for(lambda: sorted(e["state"] for e in sup.instances("web")) == ["ready", "stopping"],
             "a replacement beside the hung instance")
    assert alive(hung)
    sup.cli("kill", "web")


def test_a_reloaded_health_interval_applies_at_once(lc):
    config = "[service web]\ncommand = idle\nhealth = exec puppet -o -n probe\nhealth_interval = "
    sup = lc.start(config + "1h\n")
    pid = sup.wait_ready("web")["pid"]
    sup.write_config(config + "20ms\n")
    sup.cli("reload")
    lc.journal.wait("probe start", 3)
    assert sup.instance("web")["pid"] == pid


def test_a_reloaded_longest_delay_cuts_a_backoff_short(lc):
    config = "[service web]\ncommand = puppet -o -x 1\nrestart_delay = {0}\nrestart_max_delay = {0}"
    sup = lc.start(config.format("1h"))
    sup.wait_state("web", "backoff")
    sup.write_config(config.format("10ms"))
    sup.cli("reload")
    assert lc.journal.wait("web start", 3)


def test_a_failed_upgrade_leaves_a_stopped_service_stopped(lc):
    sup = lc.start("[service web]\ncommand = false\nautostart = no\n")
    assert "Now web is stopped" in sup.cli("upgrade", "web", code=1).stderr
    assert sup.instance("web")["state"] == "stopped"


def test_instances_added_by_a_refused_reload_start_on_the_old_settings(lc):
    sup = lc.start("[service web]\ncommand = idle\n")
    sup.wait_until("web", lambda e: e["state"] == "ready")
    sup.write_config("[service web]\ncommand = false\ninstances = 3\n")
    sup.cli("reload", code=1)
    wait_for(lambda: len(lc.processes("idle")) == 3, "three instances of the old command")


def test_stopping_one_service_calls_its_whole_deploy_off(lc):
    sup = lc.start("""
        [defaults]
        command = idle
        overlap = yes
        soak = 1h
        [service web]
        [service worker]
    """)
    pid = sup.wait_ready("worker", "web")["pid"]
    upgrade = sup.cli_background("upgrade", "web", "worker")
    wait_for(lambda: len(sup.instances("web")) == 2, "the new instance")
    sup.cli("terminate", "worker")
    assert upgrade.wait() == 1
    assert [e["pid"] for e in sup.instances("web")] == [pid]
