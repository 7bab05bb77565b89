"""The examples in conf/ are valid, agree with each other, and run."""
import re
import shutil

import pytest

from harness import (SOURCE, KeepAliveLoad, RequestLoad, http_get, needs_program, refuses, scale,
                     wait_for)

CLUSTER = SOURCE / "conf/cluster"


def number(file, pattern):
    [found] = re.findall(pattern, (CLUSTER / file).read_text())
    return int(found)


def on_loopback(file, replacements):
    text = (CLUSTER / file).read_text()
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, new)
    return text


@pytest.mark.parametrize("config", sorted(SOURCE.glob("conf/**/*.ini")),
                         ids=lambda path: str(path.relative_to(SOURCE)))
def test_it_passes_check(lc, config):
    lc.cli("check", "-c", config)


def test_the_clusters_times_agree():
    timeout = number("lastcall.ini", r"shutdown_timeout = (\d+)s")
    delay = number("lastcall.ini", r"drain_delay = (\d+)s")
    assert number("lastcall.ini", r"grace = (\d+)s") <= timeout
    assert timeout < number("kubernetes.yaml", r"terminationGracePeriodSeconds: (\d+)")
    assert timeout < number("Dockerfile", r"--stop-timeout (\d+)")
    assert number("kubernetes.yaml", r"periodSeconds: (\d+)") * \
        number("kubernetes.yaml", r"failureThreshold: (\d+)") < delay
    assert number("haproxy.cfg", r"inter (\d+)s") * number("haproxy.cfg", r"fall (\d+)") < delay


def test_the_clusters_ports_agree():
    web, endpoint = (number("lastcall.ini", rf"{key} = :(\d+)") for key in ("listen", "http"))
    assert number("kubernetes.yaml", r"name: http\s+containerPort: (\d+)") == web
    assert number("kubernetes.yaml", r"name: lastcall\s+containerPort: (\d+)") == endpoint
    assert f"EXPOSE {web} {endpoint}\n" in (CLUSTER / "Dockerfile").read_text()


@needs_program("haproxy")
@needs_program("gunicorn")
def test_hosts_behind_haproxy_are_shut_down_in_turn_with_no_loss(lc):
    shutil.copy(CLUSTER / "app.py", lc.dir)
    public = lc.port()
    addresses = {"bind :80": f"bind 127.0.0.1:{public}"}
    hosts = []
    for index in (1, 2):
        web, endpoint = lc.port(), lc.port()
        addresses[f"192.0.2.{index}:8080 check port 9090"] = \
            f"127.0.0.1:{web} check port {endpoint}"
        config = on_loopback("lastcall.ini", {"= :8080": f"= 127.0.0.1:{web}",
                                              "= :9090": f"= 127.0.0.1:{endpoint}"})
        hosts.append(lc.start(config, name=f"host{index}"))
        hosts[-1].wait_ready("web")
        assert [http_get(endpoint, path)[0] for path in ("/ready", "/live")] == [200, 200]
    log = lc.dir / "haproxy.out"
    with open(log, "w") as file:
        config = lc.write("haproxy.cfg", on_loopback("haproxy.cfg", addresses))
        lc.spawn("haproxy", "-db", "-n", 200, "-f", config, stderr=file)
    wait_for(lambda: not refuses(public), "haproxy")
    with RequestLoad(public) as load:
        for turn, host in enumerate(hosts * scale(1, 5), 1):
            host.cli("shutdown")
            host.wait_exit()
            host.start()
            wait_for(lambda: log.read_text().count(" is UP") == turn, "the host to be taken back")
    assert load.failures == [] and set(load.bodies) == {"Hello\n"}


def with_lastcall_on_path(lc):
    (lc.dir / "bin").mkdir()
    (lc.dir / "bin/lastcall").symlink_to(lc.lastcall)
    return {"PATH": f"{lc.dir}/bin:{lc.env['PATH']}"}


@needs_program("gunicorn")
def test_the_deploy_example_takes_a_good_release_and_refuses_a_bad_one(lc):
    shutil.copytree(SOURCE / "conf/deploy", lc.dir, dirs_exist_ok=True)
    lc.dir.chmod(0o755)
    port = lc.port()
    lc.run("./deploy", "app", "v1")
    sup = lc.launch(env={"WEB_PORT": port})
    sup.wait_ready("web", "worker")
    env = {**with_lastcall_on_path(lc), "LASTCALL_SOCKET": sup.socket}
    with KeepAliveLoad(port) as load:
        lc.run("./deploy", "app", "v2", env=env)
        lc.write("app/worker.py", "import time; time.sleep(1.5); raise OSError('no queue')")
        assert "no queue" in lc.run("./deploy", "app", "v3", env=env, code=1).stderr
        load.wait_more()
    assert load.failures == [] and http_get(port) == (200, "v2\n")
    assert (lc.dir / "current").readlink().name == "v2"
    assert {entry["release"] for entry in sup.status()["services"] if entry["pid"]} == {"v2"}
