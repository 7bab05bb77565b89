"""memory_max, cpu_max and tasks_max, in the cgroup that the unit delegates."""
import pytest

from machine import CONFIG

LIMITED = """
[service plain]
command = sleep 1001
[service limited]
command = sleep 1002
memory_max = 32M
cpu_max = 150%
tasks_max = 7
"""
LIMITS = ["33554432", "150000 100000", "7"]
HOG = "[service hog]\ncommand = tail /dev/zero\nrestart = never\n"
UNIT = "/sys/fs/cgroup/system.slice/lastcall.service"


def cgroup_of(vm, command):
    [pid] = vm.pids(command)
    return "/sys/fs/cgroup" + vm.run(f"cut -d: -f3- /proc/{pid}/cgroup")


def limits_of(vm, command):
    return vm.run(f"cd '{cgroup_of(vm, command)}'; cat memory.max cpu.max pids.max").splitlines()


@pytest.mark.parametrize("user", ["root", "app"])
def test_limits_come_by_a_reload_and_outlast_a_crash(vm, user):
    vm.unit("lastcall.service.d/user.conf", f"[Service]\nUser={user}\n")
    vm.start("[service plain]\ncommand = sleep 1001\n")
    assert vm.run(f"find {UNIT} -mindepth 1 -type d") == ""
    vm.write(CONFIG, LIMITED)
    vm.run("systemctl reload lastcall; systemctl daemon-reload")
    assert limits_of(vm, "sleep 1002") == LIMITS
    assert limits_of(vm, "sleep 1001") == ["max", "max 100000", "max"]
    pids = vm.pids("sleep 100")
    vm.crash()
    vm.run("lastcall reexec")
    assert vm.pids("sleep 100") == pids and limits_of(vm, "sleep 1002") == LIMITS
    vm.run("lastcall restart limited")
    assert limits_of(vm, "sleep 1002") == LIMITS
    vm.run("lastcall terminate limited")
    assert vm.run(f"find {UNIT} -name 'limited*'") == ""
    vm.run("systemctl restart lastcall")
    assert limits_of(vm, "sleep 1002") == LIMITS


def test_tasks_max_stops_forks_but_not_the_hook(vm):
    vm.start("""
        [service forks]
        command = bash -c 'for _ in 1 2 3 4; do sleep 1003 & done; wait'
        tasks_max = 3
        on_shutdown = sh -c 'sleep 0; echo hook >>/var/tmp/stopped'
    """)
    vm.until("journalctl -q -u lastcall -n 20 | grep 'fork: retry'")
    assert len(vm.pids("sleep 1003")) == 2
    # bash blocks SIGTERM while it retries a fork, so this may come to SIGKILL.
    vm.run("lastcall terminate forks || [ $? = 124 ]")
    assert vm.stopped() == ["hook"]


@pytest.mark.parametrize("own, units", [("memory_max = 32M", "infinity"), ("", "64M")])
def test_an_oom_kill_is_named_and_another_kill_is_not(vm, own, units):
    vm.unit("lastcall.service.d/memory.conf", f"[Service]\nMemoryMax={units}\n")
    vm.start(f"{HOG}{own}\n[service shot]\ncommand = sleep 1001\nrestart = never\n{own}\n")
    vm.until("lastcall status hog | grep failed")
    assert "OOM" in vm.run("lastcall status hog", code=None)
    assert "OOM" in vm.journal("-t lastcall -p warning")
    vm.run(f"kill -9 {vm.pids('sleep 1001')[0]}")
    vm.until("lastcall status shot | grep failed")
    assert "OOM" not in vm.run("lastcall status shot", code=None)


def test_without_delegation_the_start_fails_and_says_why(vm):
    wrapper = "lastcall run --memory-max 32M -- sh -c 'cat /sys/fs/cgroup$(cut -d: -f3- " \
        "/proc/self/cgroup)/memory.max'"
    assert "Delegate=yes" in vm.run(wrapper, code=1)
    assert vm.run(f"systemd-run -q --scope -p Delegate=yes {wrapper}") == LIMITS[0]
