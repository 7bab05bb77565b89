"""The oldest kernel that is supported."""
KERNEL = "5.10"


def test_upgrades_restarts_and_takeovers_lose_no_request(vm):
    assert vm.run("uname -r").startswith("5.10.")
    vm.start("""
        [service passed]
        command = http-server
        listen = 127.0.0.1:8080
        [service port]
        command = busybox httpd -f -p 127.0.0.1:$PORT -h /var/www
        listen = 127.0.0.1:8081
    """)
    vm.start_load(8080, 8081)
    for _ in range(5):
        vm.run("lastcall upgrade --soak 0 passed port")
    vm.run("lastcall restart passed port")
    vm.crash()
    vm.run("lastcall upgrade passed port; lastcall reexec; lastcall upgrade passed port")
    assert vm.end_load() == {"8080 200", "8081 200"}
    vm.run("systemctl stop lastcall")
    assert vm.pids("(lastcall|http-server|busybox)") == []


def test_limits(vm):
    vm.start("[service hog]\ncommand = tail /dev/zero\nrestart = never\nmemory_max = 32M\n")
    vm.until("lastcall status hog | grep failed")
    assert "OOM" in vm.run("lastcall status hog", code=None)
