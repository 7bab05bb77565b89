"""Releases behind a `current` link, with default settings: a bad one never stays."""
import collections
import os
import re
import shutil
import signal
import time

import pytest

from harness import (TIMEOUT_S, KeepAliveLoad, RequestLoad, alive, http_get, needs_program,
                     wait_for)

pytestmark = needs_program("node")

# `fault` runs first, and may set `status` or `hung`.
SERVER = """
    const name = require("path").basename(__dirname);
    let status = 200, hung = false;
    {fault}
    require("http").createServer((request, response) => {{
        request.resume().on("end", () => {{
            if (hung && request.url == "/health") return;
            response.writeHead(request.url == "/health" ? 200 : status).end(name);
        }});
    }}).listen(process.env.PORT, "127.0.0.1");
"""
ALL = ("migrate", "web", "worker")


class Site:
    """A migration, a node server and a worker, running release v1."""

    def __init__(self, lc, web="", soak=None):
        self.lc, self.port, self.endpoint = lc, lc.port(), lc.port()
        self.release("v1")
        self.sup = lc.start(f"""
            [supervisor]
            http = 127.0.0.1:{self.endpoint}
            [defaults]
            directory = current
            {"" if soak is None else f"soak = {soak}"}
            [service migrate]
            type = oneshot
            command = ./migrate
            [service worker]
            command = ./worker
            needs = migrate
            [service web]
            command = node server.js
            listen = 127.0.0.1:{self.port}
            needs = migrate
            {web.replace("; ", chr(10) + " " * 12)}
        """, soak=True)
        self.sup.wait_ready("web", "worker")
        self.cli = self.sup.cli

    def release(self, name, web="", worker="", migrate=""):
        self.lc.write(f"{name}/server.js", SERVER.format(fault=web))
        self.lc.script(f"{name}/worker", f"{worker}\nexec sleep 1000")
        self.lc.script(f"{name}/migrate", f"echo {name} >> ../migrations\n{migrate}")
        os.symlink(name, self.lc.dir / "next")
        os.rename(self.lc.dir / "next", self.lc.dir / "current")

    def web_pids(self):
        return [entry["pid"] for entry in self.sup.instances("web")]

    def releases(self):
        return [entry["release"] for entry in self.sup.status()["services"] if entry["pid"]]

    def wait_settled(self, release, count=2):
        """Until `count` instances are ready, all of that release, and nothing else runs."""
        def settled():
            return [(entry["state"], entry["release"]) for entry in self.sup.status()["services"]
                    if entry["pid"]] == [("ready", release)] * count
        wait_for(settled, f"everything to run {release}")


class TimedLoad(KeepAliveLoad):
    def __init__(self, address):
        super().__init__(address)
        self.errors_at = []

    def count(self, status, body):
        if status == 500:
            self.errors_at.append(time.monotonic())
        else:
            super().count(status, body)


def test_a_good_release_soaks_beside_the_old_process_and_loses_nothing(lc):
    site = Site(lc, "instances = 2")
    old = site.web_pids()
    site.release("v2")
    with KeepAliveLoad(site.port) as load:
        began = time.monotonic()
        upgrade = site.sup.cli_background("upgrade", *ALL)
        wait_for(lambda: any(entry.get("standby") for entry in site.sup.instances("web")))
        assert re.search(r"v1, standing by.*\n.*v2, soaking, \S+ left", site.cli("status").stdout)
        assert all(map(alive, old))
        assert upgrade.wait(TIMEOUT_S) == 0
        assert time.monotonic() - began >= 5
        load.wait_more()
    assert load.failures == [] and set(load.bodies) == {"v1", "v2"}
    assert site.releases() == ["v2"] * 3
    assert (lc.dir / "migrations").read_text() == "v1\nv2\n"


@pytest.mark.parametrize("fault, keys, said", [
    ({"web": "throw new Error('no such table')"}, "", "no such table"),
    ({"web": "setTimeout(() => { console.log('heap is full'); process.exit(7) }, 2500)"}, "",
     "heap is full"),
    ({"web": "setTimeout(() => { hung = true }, 500)"}, "health = http /health", "health"),
    ({"web": "status = 500"}, "", "5xx"),
    ({"migrate": "echo 'column exists'; exit 1"}, "", "column exists"),
], ids=["cannot-boot", "dies-later", "hangs", "answers-500", "migration-fails"])
def test_a_bad_release_is_refused_and_the_old_pids_serve(lc, fault, keys, said):
    site = Site(lc, keys)
    old = site.web_pids()
    site.release("v2", **fault)
    with TimedLoad(site.port) as load:
        load.wait_more(100)
        result = site.cli("upgrade", *ALL, code=1)
        load.wait_more()
    assert said in result.stderr and "v1" in result.stderr
    assert site.web_pids() == old and http_get(site.port) == (200, "v1")
    assert site.releases() == ["v1", "v1"]
    assert "web stopped" not in site.sup.output()
    if said == "5xx":
        assert load.errors_at[-1] - load.errors_at[0] < 1
    # A process that dies takes its requests with it, and those that reach it while it exits.
    assert len(load.failures) <= (4 * len(load.threads) if said == "heap is full" else 0)


def test_soak_errors_can_be_turned_off(lc):
    site = Site(lc, "soak_errors = no", soak="1s")
    site.release("v2", web="status = 500")
    with TimedLoad(site.port) as load:
        load.wait_more(100)
        site.cli("upgrade", "web")
    assert len(load.errors_at) >= 3 and http_get(site.port) == (500, "v2")


def test_a_failing_worker_reverts_a_web_service_that_was_upgraded(lc):
    site = Site(lc, "instances = 2; soak = 200ms")
    site.release("v2", worker="until [ -e ../fail ]; do sleep 0.05; done; echo 'no queue'; exit 1")
    with KeepAliveLoad(site.port) as load:
        upgrade = site.sup.cli_background("upgrade", "web", "worker")
        site.sup.wait_until("web", lambda entry: entry["release"] == "v2")
        lc.write("fail", "")
        assert "no queue" in upgrade.communicate(timeout=TIMEOUT_S)[0]
        load.wait_more()
    assert upgrade.returncode == 1 and load.failures == []
    assert site.releases() == ["v1"] * 3


def test_a_crash_comes_back_on_its_release_until_the_folder_is_gone(lc):
    site = Site(lc, soak=0)
    site.release("v2")
    for release in ("v1", "v2"):
        pid = site.sup.instance("web")["pid"]
        os.kill(pid, signal.SIGKILL)
        site.sup.wait_until("web", lambda entry: entry["state"] == "ready" and entry["pid"] != pid)
        assert http_get(site.port) == (200, release)
        shutil.rmtree(lc.dir / "v1", ignore_errors=True)
    assert "is gone" in site.sup.output()
    assert re.search(r"2 recent failures.*SIGKILL", site.cli("status", "web").stdout)


@needs_program("gunicorn")
@pytest.mark.parametrize("keys", [
    "directory = current\ncommand = gunicorn web:app",
    "command = gunicorn --chdir ./current web:app",
    "env = PYTHONPATH={}/current\ncommand = gunicorn web:app",
], ids=["directory", "argument", "variable"])
def test_an_old_servers_new_worker_does_not_load_a_rejected_release(lc, keys):
    lc.write("v1/web.py", """
        import os
        def app(environ, start_response):
            start_response("200 OK", [])
            return [b"v1 %d" % os.getpid()]
    """)
    lc.write("v2/web.py", "raise OSError('no such table')")
    os.symlink("v1", lc.dir / "current")
    port = lc.port()
    sup = lc.start(f"[service web]\nlisten = 127.0.0.1:{port}\n{keys.format(lc.dir)}\n")
    master = sup.wait_ready("web")["pid"]
    worker = int(http_get(port)[1].split()[1])
    lc.run("ln", "-sfn", "v2", "current")
    sup.cli("upgrade", "web", code=1)
    os.kill(worker, signal.SIGKILL)
    wait_for(lambda: not alive(worker))
    assert http_get(port)[1].startswith("v1 ")
    assert sup.instance("web")["pid"] == master


def test_paths_through_the_link_and_a_rejected_env_file_stay_as_they_were(lc):
    for name in ("v1", "v2"):
        lc.script(f"{name}/bin/app", f"""
            [ "$MODE" != bad ] || exit 1
            echo {name} "$(cat "${{1#*=}}")" $MODE $KEY >> launches
            exec sleep 1000
        """)
        lc.write(f"{name}/data", name)
    os.symlink("v1", lc.dir / "current")
    lc.write("mode.env", "MODE=good")
    lc.write("key.env", "KEY=one")
    sup = lc.start(f"""
        [service app]
        command = app --data=current/data
        env = PATH={lc.dir}/current/bin:$PATH
        env_file = mode.env
        env_file = key.env
    """, soak=True)
    launches = lc.dir / "launches"
    wait_for(launches.exists)
    lc.run("ln", "-sfn", "v2", "current")
    lc.write("mode.env", "MODE=bad")
    sup.cli("upgrade", "app", code=1)
    sup.crash()
    sup.start()
    lc.write("key.env", "KEY=two")
    os.kill(sup.instance("app")["pid"], signal.SIGKILL)
    wait_for(lambda: launches.read_text().count("\n") == 3, "the restart")
    assert launches.read_text() == "v1 v1 good one\n" * 2 + "v1 v1 good two\n"


def test_rollback_returns_to_the_previous_release_after_a_takeover(lc):
    site = Site(lc, soak="100ms")
    assert "no previous" in site.cli("rollback", "web", code=1).stderr
    site.release("v2")
    site.cli("upgrade", *ALL)
    site.sup.crash()
    site.sup.start()
    with KeepAliveLoad(site.port) as load:
        said = site.cli("rollback", "web", "worker").stderr
        load.wait_more()
    assert load.failures == [] and site.releases() == ["v1"] * 2
    assert said.count(f"{lc.dir}/current still points to {lc.dir}/v2") == 1


def test_a_canary_gets_its_share_until_it_is_promoted(lc):
    site = Site(lc, "instances = 2")
    site.release("v2")
    site.cli("upgrade", "web", "--canary", "20%")
    seen = collections.Counter(http_get(site.port)[1] for _ in range(1000))
    # 4.5 standard deviations
    assert abs(seen["v2"] - 200) <= 57 and seen["v1"] + seen["v2"] == 1000
    [canary] = [entry for entry in site.sup.instances("web") if "canary" in entry]
    assert (canary["canary"], canary["requests"], canary["errors"]) == (20, seen["v2"], 0)
    assert f"v2, canary 20%, {seen['v2']} requests, 0 5xx" in site.cli("status").stdout
    metrics = http_get(site.endpoint, "/metrics")[1]
    for release, track in (("v1", "stable"), ("v2", "canary")):
        counts = re.findall(rf'^lastcall_requests_total.*"{release}",track="{track}"}} (\d+)$',
                            metrics, re.MULTILINE)
        assert sum(map(int, counts)) == seen[release]
    with KeepAliveLoad(site.port) as load:
        site.cli("promote", "web")
    assert load.failures == []
    assert [entry["release"] for entry in site.sup.instances("web")] == ["v2"] * 2


def test_a_canary_goes_by_rollback_or_by_its_own_errors(lc):
    site = Site(lc)
    old = site.web_pids()
    assert "no canary" in site.cli("promote", "web", code=1).stderr
    site.release("v2")
    site.cli("upgrade", "web", "--canary", "50%")
    with KeepAliveLoad(site.port) as load:
        site.cli("rollback", "web")
    assert load.failures == [] and site.web_pids() == old
    site.release("v3", web="status = 500")
    site.cli("upgrade", "web", "--canary", "10%")
    with RequestLoad(site.port):
        wait_for(lambda: site.web_pids() == old, "the canary to go")
    assert "5xx" in site.sup.output()


@pytest.mark.parametrize("worker, release", [
    ("", "v2"), ("until [ -e ../fail ]; do sleep 0.05; done; exit 1", "v1")], ids=["good", "bad"])
def test_a_deploy_ends_on_one_release_though_the_supervisor_is_killed(lc, worker, release):
    site = Site(lc, "instances = 2", soak="3s")
    site.release("v2", worker=worker)
    with KeepAliveLoad(site.port) as load:
        site.cli("upgrade", *ALL, "--no-wait")
        wait_for(lambda: "v2" in load.bodies, "the soak")
        site.sup.crash()
        lc.write("fail", "")
        site.sup.start()
        site.wait_settled(release, 3)
        load.wait_more()
    assert load.failures == []
    assert (lc.dir / "migrations").read_text() == "v1\nv2\n"
