"""A job, when the kernel's own clock is set. No client wakes the supervisor before a run."""
JOB = """
[service job]
command = sh -c 'date -u +%F >> /run/ran'
schedule = @yearly
timezone = UTC
"""


def test_setting_the_clock_moves_a_jobs_timer(vm):
    now = int(vm.run("date +%s"))
    vm.start(JOB)
    year = int(vm.run("date -u +%Y")) + 1
    try:
        vm.run(f"date -us {year}-02-03")
        vm.until("test -s /run/ran")
        vm.run(f"date -us '{year - 2}-12-31 23:59:55'")
        vm.until("test $(wc -l </run/ran) = 2")
        assert vm.run("cat /run/ran").split() == [f"{year}-02-03", f"{year - 1}-01-01"]
    finally:
        vm.run(f"date -s @{now}; rm -f /run/ran")
