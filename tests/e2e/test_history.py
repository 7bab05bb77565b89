"""The `history` command."""
import json
import os
import pwd
import re
import signal

from harness import needs_namespaces, needs_root, wait_for
from harness.output import TIME

ME = pwd.getpwuid(os.geteuid()).pw_name
CRASH_LOOP = """
    [service loop]
    command = sh -c 'printf "\\033[31mError:\\033[0m \\"no\\" database\\n\\n"; exit 3'
    restart_delay = 1ms
    restart_max_delay = 1ms
"""


def history(sup, *arguments):
    return [json.loads(line)
            for line in sup.cli("history", "--json", *arguments).stdout.splitlines()]


def in_order(text, *patterns):
    at = 0
    for pattern in patterns:
        found = re.compile(pattern).search(text, at)
        assert found, f"no {pattern!r} after {text[:at]!r} in\n{text}"
        at = found.end()


def test_it_explains_a_crash_a_reverted_deploy_and_two_takeovers(lc):
    config = "[service other]\ncommand = sleep 1000\n[service web]\ncommand = {}\n"
    sup = lc.start(config.format("sleep 1000"))
    os.kill(sup.wait_ready("web")["pid"], signal.SIGKILL)
    sup.wait_until("web", lambda entry: entry["restarts"] == 1 and entry["state"] == "ready")
    sup.write_config(config.format("sh -c 'echo no such table; exit 7'"))
    sup.cli("reload", code=1)
    sup.write_config(config.format("sleep 1000"))
    sup.cli("reexec")
    sup.cli("terminate", "web")
    sup.crash()
    sup.start()
    text = sup.cli("history", "web").stdout
    in_order(text, r"web +ready .*\(pid \d+\)", "by SIGKILL", "web +ready",
             f"request +reload.*, by (.* as )?{ME} ", "exited with status 7.*no such table",
             "was reverted", "request +reexec", "took over .* across reexec",
             "web +request +terminate web, by", "web +stopped", "took over .* died")
    assert "other" not in text
    assert all(re.match(TIME + " ", line) for line in text.splitlines())


def test_json_since_and_instances(lc):
    sup = lc.start("[service web]\ncommand = sleep 1000\ninstances = 2\n")
    sup.wait_ready("web")
    client = sup.cli_background("restart", "web:1", "--no-wait")
    assert client.wait() == 0
    sup.wait_until("web:1", lambda entry: entry["generation"] == 2 and entry["state"] == "ready")
    entries = history(sup, "web:1")
    assert [entry["state"] or entry["kind"] for entry in entries] == \
        ["starting", "ready", "request", "stopping", "stopped", "starting", "ready"]
    assert entries[-1]["pid"] == sup.instance("web:1")["pid"]
    request = entries[2]
    assert (request["reason"], request["user"], request["client_pid"]) == \
        ("restart web:1 --no-wait", ME, client.pid)
    assert history(sup, "web:1", "--since", request["time"]) == \
        [entry for entry in entries if entry["time"] >= request["time"]]
    assert history(sup, "--since", "2999-01-01") == []
    assert "did you mean 'web'" in sup.cli("history", "wbe", code=4).stderr
    sup.cli("history", "web:2", code=4)


def test_a_dependent_and_a_removed_service_say_who_stopped_them(lc):
    database = "[service db]\ncommand = sleep 1000\n"
    sup = lc.start(database + "[service web]\ncommand = sleep 1000\nneeds = db\n")
    sup.wait_ready("web")
    sup.cli("terminate", "db")
    sup.write_config(database)
    sup.signal(signal.SIGHUP)
    wait_for(lambda: sup.cli("status", "web", code=None).returncode == 4)
    in_order(sup.cli("history", "web").stdout, "terminate db, by", "web +stopped",
             rf"reload \(SIGHUP\), by .*{ME} \(pid {os.getpid()}\)")


@needs_root
def test_it_names_another_user(lc):
    sup = lc.start("[supervisor]\nsocket_group = nogroup\n[service web]\ncommand = sleep 1000\n")
    sup.wait_ready("web")
    sup.cli("signal", "CONT", "web", user="nobody")
    assert {"user": "nobody", "reason": "signal CONT web"}.items() <= history(sup)[-1].items()


def test_a_health_verdict_has_its_reason(lc):
    sup = lc.start("""
        [service web]
        command = sleep 1000
        health = exec test ! -e sick
        health_interval = 10ms
        restart = never
    """)
    sup.wait_ready("web")
    lc.write("sick", "")
    sup.wait_state("web", "failed")
    verdict = next(entry for entry in history(sup, "web") if entry["failure"] == "health")
    assert "health" in verdict["reason"]


def test_a_crash_loop_is_folded_for_reading_and_whole_in_json(lc):
    sup = lc.start(CRASH_LOOP)
    sup.wait_until("loop", lambda entry: entry["restarts"] > 60)
    sup.cli("terminate", "loop")
    crashes = [entry for entry in history(sup) if entry["failure"]]
    assert len(crashes) > 60 and crashes[0]["output"] == 'Error: "no" database'
    text = sup.cli("history").stdout
    folded, = re.findall(r"omitted +\d+ repeats up to here, (\d+) of them failures", text)
    assert int(folded) + text.count("exited with status 3") >= len(crashes) > int(folded)
    assert len(text.splitlines()) < 30


def test_a_damaged_file_loses_only_the_damage(lc):
    sup = lc.start("[service web]\ncommand = sleep 1000\n")
    sup.wait_ready("web")
    before = history(sup)
    sup.crash()
    with open(f"{sup.socket}.state/history", "ab") as file:
        file.write(bytes(range(256)) * 3 + b"s\t17")
    sup.start()
    *kept, takeover = history(sup)
    assert kept == before and "took over" in takeover["reason"]


@needs_namespaces
def test_a_full_disk_keeps_it_in_memory(lc):
    (lc.dir / "disk").mkdir()
    mount = lc.script("mount", 'mount -t tmpfs -o size=256k none disk && exec "$@"')
    sup = lc.start("[service web]\ncommand = sleep 1000\n", pid1=True, prefix=[mount], wait=False,
                   socket=lc.dir / "disk/socket")
    disk = f"/proc/{sup.pid}/root{lc.dir}/disk"
    sup.address = ["-s", f"{disk}/socket"]
    wait_for(sup.answers)
    sup.wait_ready("web")
    lc.run("sh", "-c", f"cat /dev/zero >{disk}/ballast", code=None)
    for _ in range(100):
        sup.cli("signal", "CONT", "web")
    assert sum(entry["kind"] == "request" for entry in history(sup)) == 100
