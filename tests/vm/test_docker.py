"""The static file as a container's init, under Docker's default seccomp and AppArmor profiles."""
import pytest

APP = """
[service web]
command = /busybox httpd -f -p 127.0.0.1:$PORT -h /www
listen = :8080
"""
LOCKED_DOWN = "--read-only --user 65534:65534 --cap-drop ALL --security-opt no-new-privileges"
RUN = "docker run --network none"


@pytest.fixture(scope="module", autouse=True)
def image(booted):
    booted.write("/etc/docker/daemon.json", '{"bridge": "none", "iptables": false}')
    booted.write("/opt/static/lastcall.ini", APP)
    booted.write("/opt/static/Dockerfile", """
        FROM scratch
        COPY . /
        ENTRYPOINT ["/lastcall", "run"]
    """)
    booted.run("cp -r /bin/busybox /var/www /opt/static; systemctl start docker")
    booted.run("docker build -q --network none -t app /opt/static")


@pytest.mark.parametrize("options", ["", LOCKED_DOWN])
def test_an_upgrade_from_scratch_loses_nothing(vm, options):
    box = vm.run(f"{RUN} -d {options} app")
    vm.until(f"docker exec {box} /lastcall status web")
    pid = vm.run(f"docker inspect -f '{{{{.State.Pid}}}}' {box}")
    assert vm.run(f"awk '/^Seccomp:/ {{ print $2 }}' /proc/{pid}/status") == "2"
    vm.start_load(8080, prefix=f"nsenter -n -t {pid}")
    for command in ("upgrade web", "reexec", "upgrade --soak 0 web"):
        vm.run(f"docker exec {box} /lastcall {command}")
    assert vm.end_load() == {"8080 200"}
    assert vm.run(f"docker stop {box} >/dev/null; docker wait {box}") == "0"


def test_even_a_privileged_container_is_not_taken_for_the_machine(vm):
    assert "Usage" in vm.run(f"{RUN} --rm --privileged --entrypoint /lastcall app", code=2)
    box = vm.run(f"{RUN} -d --privileged -v /var/tmp:/disk app")
    vm.until(f"docker exec {box} /lastcall status web")
    assert "not this machine's init" in vm.run(f"docker exec {box} /lastcall shutdown --reboot",
                                               code=3)
    assert vm.run(f"docker stop {box} >/dev/null; docker wait {box}") == "0"
    vm.run("touch /var/tmp/still-writable")


def test_limits_need_a_writable_cgroup(vm):
    wrapper = "app --memory-max 16M -- /busybox tail /dev/zero"
    assert "read-only" in vm.run(f"{RUN} --rm {wrapper}", code=1)
    assert "OOM" in vm.run(f"{RUN} --rm --privileged {wrapper}", code=137)
