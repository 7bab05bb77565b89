"""The installed units and the package, under systemd."""
import pytest

from machine import CONFIG

USUAL = """
[service db]
command = polite db 0
[service web]
command = http-server
listen = 127.0.0.1:8080
[service worker]
command = polite worker 2
needs = db
"""
FAILING = "[service bad]\ncommand = false\nready = notify\n"
POLITE = "/bin/sh /usr/local/bin/polite"
ANYTHING = f"({POLITE}|http-server|lastcall|/usr/bin/lastcall)"
AS_APP = "setpriv --reuid app --regid app --init-groups env -C / HOME=/home/app"
USER_MANAGER = f"{AS_APP} XDG_RUNTIME_DIR=/run/user/1000 systemctl --user"


def start_usual(vm):
    vm.start(USUAL)
    vm.until("[ $(pgrep -cf '^sleep 1000') = 2 ]")
    return vm.pids(POLITE)


def assert_stopped_in_order(vm):
    assert vm.pids(ANYTHING) == []
    assert vm.stopped() == ["worker", "db"]


def test_a_failing_service_holds_up_neither_start_nor_reload(vm):
    vm.start(USUAL + FAILING + "[service dependent]\ncommand = sleep 99\nneeds = bad\n")
    assert "in trouble: bad" in vm.show("StatusText")
    vm.write(CONFIG, USUAL)
    vm.run("systemctl reload lastcall")
    assert vm.show("StatusText") == "3 ready, 0 starting, 0 failed"
    vm.write(CONFIG, USUAL + FAILING)
    vm.run("timeout 60 systemctl reload lastcall || [ $? != 124 ]")
    assert vm.show("ActiveState") == "active"
    assert "in trouble: bad" in vm.show("StatusText")


def test_a_crash_leaves_the_services_running(vm):
    pids = start_usual(vm)
    vm.start_load(8080)
    vm.crash()
    vm.run("lastcall reexec; lastcall upgrade --soak 0 web")
    assert vm.end_load() == {"8080 200"}
    assert vm.pids(POLITE) == pids
    vm.run("systemctl stop lastcall")
    assert_stopped_in_order(vm)
    assert vm.show("Result") == "success"


def test_with_a_user_and_a_private_tmp_nothing_runs_twice(vm):
    vm.unit("lastcall.service.d/user.conf", "[Service]\nUser=app\nPrivateTmp=yes\n")
    pids = start_usual(vm)
    vm.crash()
    assert vm.pids(POLITE) == pids
    vm.run(f"lastcall status web; {AS_APP} lastcall status web; systemctl reload lastcall")
    vm.run("systemctl stop lastcall")
    assert vm.pids(ANYTHING) == []


def test_stop_after_a_crash_with_a_faulty_config(vm):
    pids = start_usual(vm)
    vm.write(CONFIG, USUAL + "grase = 1\n")
    vm.crash()
    assert vm.pids(POLITE) == pids
    vm.run("systemctl stop lastcall")
    assert_stopped_in_order(vm)


def test_a_crash_during_the_stop(vm):
    start_usual(vm)
    vm.run(f"""
        systemctl stop lastcall &
        until pgrep -f '^sleep 2'; do :; done
        kill -9 {vm.show("MainPID")}
        wait $!""")
    assert_stopped_in_order(vm)


def test_stop_right_after_repeated_crashes(vm):
    start_usual(vm)
    vm.run("""
        for _ in 1 2 3 4 5 6 7; do
            until pid=$(systemctl show -P MainPID lastcall); [ $pid != 0 -a $pid != "$last" ]; do
                :
            done
            kill -9 $pid; last=$pid
        done
        systemctl stop lastcall""")
    assert_stopped_in_order(vm)


def test_an_essential_exit_of_2_is_restarted_and_a_faulty_config_is_not(vm):
    vm.start("[service job]\ncommand = sh -c 'sleep 1; exit 2'\nessential = yes\n")
    vm.until("[ $(systemctl show -P NRestarts lastcall) -ge 2 ]")
    vm.run("systemctl stop lastcall")
    vm.write(CONFIG, "nonsense\n")
    vm.run("systemctl start lastcall", code=1)
    vm.until("systemctl -q is-failed lastcall")
    assert vm.show("ExecMainStatus") == "2"
    assert "lastcall.ini:1" in vm.journal("-p err -t lastcall")


def test_an_essential_job_that_succeeds_runs_once(vm):
    vm.start("[service job]\ntype = oneshot\ncommand = sleep 1\nessential = yes\n")
    vm.until("[ $(systemctl show -P ActiveState lastcall) = inactive ]")
    assert vm.journal().count("Starting lastcall.service") == 1


def test_a_stop_by_sigkill_is_a_warning(vm):
    vm.unit("lastcall.service.d/short.conf", "[Service]\nTimeoutStopSec=2\n")
    vm.start("[service slow]\ncommand = polite slow 99\ngrace = 5s\n")
    vm.until("pgrep -f '^sleep 1000'")
    vm.run("systemctl stop lastcall")
    assert vm.show("Result") == "success"
    assert vm.run("systemctl is-system-running") == "running"
    assert "slow" in vm.journal("-p warning -t lastcall")


def test_the_journal_has_priorities_and_nothing_twice(vm):
    vm.start("""
        [service noisy]
        command = sh -c 'echo "<3>an error"; echo ordinary; exec sleep 99'
        [service broken]
        command = false
        restart = never
    """)
    vm.until("journalctl -q -u lastcall -n 20 | grep ordinary")
    assert vm.journal("-u lastcall").count("ordinary") == 1
    assert "ordinary" in vm.journal("-u lastcall -p info..info")
    errors = vm.journal("-u lastcall -p err")
    assert "an error" in errors and "<3>" not in errors
    assert "broken" in vm.journal("-u lastcall -p warning")
    assert "lastcall: " not in vm.journal("-t lastcall")


@pytest.fixture
def user_unit(vm):
    vm.write("/home/app/.config/lastcall/lastcall.ini", USUAL)
    vm.run(f"chown -R app: /home/app; systemctl start user@1000; {USER_MANAGER} start lastcall")
    vm.until("[ $(pgrep -cf '^sleep 1000') = 2 ]")
    yield
    vm.run("systemctl stop user@1000 user-runtime-dir@1000")


def test_the_user_unit(vm, user_unit):
    pids = vm.pids(POLITE)
    vm.run(f"kill -9 $({USER_MANAGER} show -P MainPID lastcall)")
    vm.until(f"[ $({USER_MANAGER} show -P NRestarts lastcall) = 1 ]")
    vm.until(f"{USER_MANAGER} -q is-active lastcall")
    vm.run(f"{AS_APP} lastcall status web; lastcall status web; {USER_MANAGER} reload lastcall")
    assert vm.pids(POLITE) == pids
    vm.run(f"kill -9 $({USER_MANAGER} show -P MainPID lastcall); {USER_MANAGER} stop lastcall")
    assert_stopped_in_order(vm)


def test_a_reboot_stops_in_order_and_a_failing_service_does_not_hang_the_boot(vm):
    start_usual(vm)
    vm.write(CONFIG, USUAL + FAILING)
    vm.send("systemctl enable lastcall; systemctl reboot")
    assert vm.wait_down() == "reboot"
    vm.wait_boot()
    assert vm.run("systemctl is-system-running --wait") == "running"
    assert "in trouble: bad" in vm.show("StatusText")
    assert vm.stopped() == ["worker", "db"]


def test_an_update_of_the_package_stops_nothing_and_its_removal_everything(vm):
    pids = start_usual(vm)
    vm.run("systemctl enable lastcall; systemctl --global enable lastcall")
    vm.run("dpkg -i /opt/lastcall.deb; lastcall reexec")
    assert vm.pids(POLITE) == pids
    try:
        vm.run("dpkg -r lastcall")
        assert_stopped_in_order(vm)
        assert vm.run("find /etc/systemd /lib/systemd -name 'lastcall*'") == ""
    finally:
        vm.run("dpkg -i /opt/lastcall.deb")
