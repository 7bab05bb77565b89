"""The wrapper in a unit of the user's own."""
import pytest

EXAMPLE = "/usr/share/doc/lastcall/examples/wrapper.service"


def start(vm, arguments, settings="KillMode=mixed", options=""):
    vm.unit("app.service", f"[Service]\nExecStart=lastcall run {arguments}\n{settings}\n")
    vm.run(f"systemctl start {options} app")


def test_a_command_that_dies_of_the_stop_signal_is_no_failure(vm):
    start(vm, "-- sleep 1000")
    vm.until("pgrep -f '^sleep 1000'")
    vm.run("systemctl stop app")
    assert vm.show("ActiveState", "app") == "inactive"


def test_ready_and_the_watchdog_come_from_the_command(vm):
    vm.write("/run/app", """
        systemd-notify --status=warming
        until [ -e /run/go ]; do sleep 0.2; done
        systemd-notify --ready
        until [ -e /run/hang ]; do systemd-notify WATCHDOG=1; echo fed; sleep 1; done
        exec sleep 1000
    """)
    start(vm, "-- sh /run/app", "Type=notify\nKillMode=mixed\nWatchdogSec=5", "--no-block")
    vm.until("systemctl show -P StatusText app | grep warming")
    assert vm.show("ActiveState", "app") == "activating"
    vm.run("touch /run/go")
    vm.until("[ $(journalctl -q -u app | grep -c fed) -gt 6 ]")
    assert vm.show("ActiveState", "app") == "active"
    vm.run("touch /run/hang")
    vm.until("systemctl -q is-failed app")
    assert vm.show("Result", "app") == "watchdog"


@pytest.mark.parametrize("kill_mode", ["as shipped", "control-group"])
def test_the_example_runs_its_hook_first_and_another_killmode_is_warned_of(vm, kill_mode):
    vm.write("/usr/local/bin/app", "#!/bin/sh\nexec polite app 0\n")
    vm.write("/usr/local/bin/app-save", "#!/bin/sh\nsleep 1; echo hook >>/var/tmp/stopped\n")
    vm.run("chmod +x /usr/local/bin/app*")
    shipped = kill_mode == "as shipped"
    vm.unit("app.service", vm.run(f"cat {EXAMPLE}").replace("=mixed", "=mixed" if shipped
                                                            else f"={kill_mode}"))
    vm.run("systemctl start app")
    vm.until("pgrep -f '^sleep 1000'")
    vm.run("systemctl stop app")
    assert ("KillMode=mixed" in vm.journal("-p warning")) != shipped
    if shipped:
        assert vm.stopped() == ["hook", "app"]
        assert vm.show("ActiveState", "app") == "inactive"
