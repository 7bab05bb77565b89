"""lastcall as the first process of a machine."""
import contextlib

import pytest

from machine import CONFIG, Machine

SERVICES = """
[defaults]
env = PATH=/usr/local/bin:/usr/bin
[service agent]
command = agent
[service db]
command = polite db 0
[service worker]
command = polite worker 1
needs = db
tasks_max = 9
[service web]
command = http-server
listen = 127.0.0.1:8080
"""
PROGRAM = "/opt/static/lastcall"


def wait_up(machine):
    machine.wait_boot()
    machine.until("[ $(pgrep -cf '^sleep 1000') = 2 ]")


@pytest.fixture(scope="module")
def init(tmp_path_factory):
    with contextlib.closing(Machine(tmp_path_factory.mktemp("vm"), words=f"INIT={PROGRAM} splash",
                                    texts={CONFIG: SERVICES})) as machine:
        wait_up(machine)
        machine.run(f"ln -s {PROGRAM} /usr/bin; touch /var/tmp/stopped")
        yield machine


@pytest.fixture
def vm(init):
    yield init
    print(init.screen()[-4000:])
    assert "Kernel panic" not in init.screen()


def test_it_mounts_what_is_missing_and_brings_up_loopback(vm):
    mounted = vm.run("cut -d' ' -f2 /proc/mounts").split()
    assert {"/proc", "/sys", "/dev", "/run"} <= set(mounted) and len(set(mounted)) == len(mounted)
    vm.start_load(8080)
    vm.run("lastcall upgrade --soak 0 web; lastcall reexec")
    assert vm.end_load() == {"8080 200"}
    assert vm.run("cat /sys/fs/cgroup/worker*/pids.max") == "9"


def test_a_crash_of_the_supervisor_is_a_takeover(vm):
    pids = vm.pids("sleep 1000")
    vm.run("kill -9 $(pgrep -P 1 -x lastcall)")
    vm.until("lastcall status")
    assert vm.pids("sleep 1000") == pids


@pytest.mark.parametrize("command, ending", [
    ("lastcall shutdown", "poweroff"),
    ("lastcall shutdown --reboot", "reboot"),
    ("busybox poweroff", "poweroff"),
    ("busybox reboot", "reboot"),
    ("Ctrl-Alt-Del", "reboot"),
    (f"cp {PROGRAM} /opt/new; mv /opt/new {PROGRAM}; busybox reboot", "reboot"),
    ("kill -9 $(pgrep -P 1 -x lastcall); busybox reboot", "reboot"),
])
def test_it_stops_in_order_and_leaves_the_disk_clean(vm, command, ending):
    if command == "Ctrl-Alt-Del":
        vm.press("ctrl", "alt", "delete")
    else:
        vm.send(command)
    ended = vm.wait_down()
    if ended == "poweroff":
        vm.power_on()
    wait_up(vm)
    assert (ended, vm.stopped()) == (ending, ["worker", "db"])
    assert "recovery" not in vm.run("dmesg | grep EXT4")


def test_it_outlives_a_faulty_config(vm):
    vm.write(CONFIG, "nonsense\n")
    vm.send("busybox reboot")
    assert vm.wait_down() == "reboot"
    vm.wait_screen("lastcall.ini:1", count=3)
    vm.press("ctrl", "alt", "delete")
    assert vm.wait_down() == "reboot"
    assert vm.screen().rindex("lastcall: rebooting") > vm.screen().index("lastcall.ini:1")
