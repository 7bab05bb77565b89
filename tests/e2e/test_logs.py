"""Services' output: formats, files, slow consoles, crashes and the `logs` command."""
import fcntl
import json
import os
import random
import re
import shutil
import signal
import socket
import stat
import threading
import time

import pytest

from harness import (TIMEOUT_S, Terminal, cpu_seconds, descriptors, needs_namespaces, needs_root,
                     proc_status, read_when_written, scale, wait_for)
from harness.output import TIME, Voice, read_until, wait_end

LINE_MAX = 64 * 1024


def rotated(path):
    """The log and its predecessors, oldest first."""
    older = sorted(path.parent.glob(path.name + ".*"), key=lambda each: -int(each.suffix[1:]))
    return [*older, path]


def lines_of(path):
    for part in rotated(path):
        with open(part) as lines:
            yield from lines


@pytest.fixture
def voice(lc):
    return Voice(lc)


@pytest.fixture(params=["pipe", "socket", "terminal"])
def unread(lc, request):
    """The two ends of a console that nobody reads yet."""
    ends = {"pipe": os.pipe, "terminal": os.openpty,
            "socket": lambda: [end.detach() for end in socket.socketpair()]}[request.param]()
    for end in ends:
        lc.cleanups.callback(os.close, end)
    return ends


def wait_blocked(pid):
    """Returns once the process has stopped making progress with its writes."""
    seen = []

    def still():
        status = proc_status(pid)
        seen.append((status["State"][0], status["voluntary_ctxt_switches"]))
        return len(seen) > 5 and len(set(seen[-5:])) == 1 and seen[-1][0] == "S"

    wait_for(still, "the service to block")


def test_numbered_lines_arrive_once_and_in_order_through_rotation(lc):
    count = scale(300_000, 10_000_000)
    size = count // 2
    sup = lc.start(f"""
        [service count]
        type = oneshot
        command = seq {count}
        log = logs/count.log
        log_max_size = {size}
        log_keep = 1000
    """)
    sup.wait_state("count", "done")
    log = lc.dir / "logs/count.log"
    wait_end(log, f" {count}\n")
    number = 0
    for number, line in enumerate(lines_of(log), 1):
        assert line[24:] == f" {number}\n"
    assert number == count
    assert all(size - 40 < part.stat().st_size <= size for part in rotated(log)[:-1])
    assert all(stat.S_IMODE(part.stat().st_mode) & ~0o640 == 0 for part in rotated(log))


def test_a_stalled_console_holds_up_only_its_writers(lc, unread, voice):
    reader, console = unread
    sup = lc.start(f"""
        [service loud]
        command = sh -c 'seq 400000; echo finis; exec sleep 1000'
        [service stubborn]
        command = sh -c 'trap "" TERM; exec yes'
        grace = 200ms
        autostart = no
        [service filed]
        command = {voice.command}
        log = filed.log
    """, stdout=console, stderr=console)
    sup.wait_ready("loud")
    sup.cli("start", "stubborn")
    wait_for(lambda: proc_status(sup.instance("stubborn")["pid"])["Name"] == "yes")
    wait_blocked(sup.instance("stubborn")["pid"])
    voice.say("unhindered\n")
    wait_end(lc.dir / "filed.log", " unhindered\n")
    sup.cli("terminate", "stubborn", code=124)
    assert not fcntl.fcntl(console, fcntl.F_GETFL) & os.O_NONBLOCK

    shown = re.sub(r"\x1b\[\d+m|\r", "", read_until(reader, b" finis"))
    assert re.findall(r"^loud +\| (\d+)$", shown, re.M) == [str(n) for n in range(1, 400001)]
    whole = re.compile(r"loud +\| (\d+|finis)|stubborn +\| y|lastcall: [^|]*")
    assert [line for line in shown.split("\n")[:-1] if not whole.fullmatch(line)] == []


def test_shutdown_ends_with_the_console_stalled(lc, unread):
    sup = lc.start("[service loud]\ncommand = yes\n", stdout=unread[1], stderr=unread[1])
    wait_blocked(sup.wait_ready("loud")["pid"])
    sup.signal(signal.SIGTERM)
    assert sup.wait_exit() == 0


def test_output_for_a_slow_console_is_sent_before_the_exit(lc):
    reader, console = os.pipe()
    sup = lc.start("[service job]\ncommand = seq 30000\nessential = yes\n", stdout=console,
                   wait=False)
    os.close(console)
    with open(reader, "rb", buffering=0) as stream:
        shown = b"".join(iter(lambda: stream.read(64), b""))
    assert shown.decode() == "".join(f"job | {n}\n" for n in range(1, 30001))
    assert sup.wait_exit() == 0


def test_a_crash_loop_on_a_stalled_console_piles_up_nothing(lc, unread):
    sup = lc.start("""
        [service loud]
        command = yes
        [service crash]
        command = printf unended
        restart_delay = 1ms
        restart_max_delay = 1ms
    """, stdout=unread[1])
    wait_blocked(sup.wait_ready("loud")["pid"])
    before = len(descriptors(sup.pid))
    restarts = sup.instance("crash")["restarts"]
    sup.wait_until("crash", lambda entry: entry["restarts"] > restarts + 100)
    assert len(descriptors(sup.pid)) < before + 20


def test_a_closed_console_holds_up_nobody(lc):
    reader, console = os.pipe()
    os.close(reader)
    sup = lc.start("[service job]\ntype = oneshot\ncommand = seq 500000\n", stdout=console)
    os.close(console)
    sup.wait_state("job", "done")
    assert sup.output().count("Broken pipe") == 1


def test_prefixes_align_and_a_last_line_needs_no_newline(lc):
    sup = lc.start("""
        [defaults]
        type = oneshot
        [service a]
        command = sh -c 'echo x; exit'
        [service worker]
        command = printf unended
        instances = 2
    """)
    for line in ("a        | x\n", "worker:0 | unended\n", "worker:1 | unended\n"):
        sup.wait_output(line)
    assert "\x1b" not in sup.output()


@pytest.mark.parametrize("no_color", [None, "1"])
def test_colour_on_a_terminal(lc, no_color):
    config = lc.write("t.ini", "[service job]\ncommand = echo hello\nessential = yes\n")
    terminal = Terminal(lc, lc.lastcall, "-s", lc.dir / "t.sock", "run", "-c", config,
                        env={"NO_COLOR": no_color})
    terminal.expect("job | hello" if no_color else "mjob |\x1b[0m hello")
    assert terminal.wait_exit() == 0


def test_json_is_valid_for_any_bytes(lc):
    noise = bytes(range(256)).replace(b"\n", b"") + "é€😀".encode()
    lc.write("noise", noise + b"\n")
    lc.start("""
        [service web]
        type = oneshot
        command = sh -c 'cat noise; echo oops >&2'
        log = web.log
        log_format = json
    """)
    read_when_written(lc.dir / "web.log", 2)
    entries = [json.loads(line) for line in lines_of(lc.dir / "web.log")]
    assert all(re.fullmatch(TIME, entry.pop("time")) for entry in entries)
    assert sorted(entries, key=lambda entry: entry["stream"]) == [
        {"service": "web", "instance": 0, "stream": "stderr", "message": "oops"},
        {"service": "web", "instance": 0, "stream": "stdout",
         "message": noise.decode(errors="replace")}]


def test_stderr_apart_inherit_and_none(lc):
    sup = lc.start("""
        [defaults]
        type = oneshot
        command = sh -c 'echo out-$LASTCALL_SERVICE; echo err-$LASTCALL_SERVICE >&2'
        [service apart]
        log_stderr = err.log
        [service inherits]
        log = inherit
        [service silent]
        log = none
    """)
    sup.cli("wait", "--all")
    assert re.fullmatch(TIME + " err-apart", read_when_written(lc.dir / "err.log"))
    sup.wait_output("| out-apart\n")
    assert {"out-inherits", "err-inherits"} <= set(sup.output().splitlines())
    assert "-silent" not in sup.output() and "err-apart" not in sup.output()


def test_a_line_with_no_end_is_split(lc):
    lc.start(f"""
        [service endless]
        type = oneshot
        command = sh -c 'head -c {20 * LINE_MAX + 5} /dev/zero | tr "\\0" x'
        log = endless.log
        log_format = plain
    """)
    lines = read_when_written(lc.dir / "endless.log", 21).split("\n")
    assert [len(line) for line in lines] == [LINE_MAX] * 20 + [5]


def test_closed_stdout_and_a_waiting_line_cost_no_time(lc):
    sup = lc.start("""
        [service web]
        command = sh -c 'printf "whole\\nhalf"; exec sleep 1000 >&- 2>&-'
    """)
    sup.wait_output("web | whole\n")
    start, used = time.monotonic(), cpu_seconds(sup.pid)
    wait_for(lambda: time.monotonic() > start + 0.5)
    assert cpu_seconds(sup.pid) - used < 0.1
    sup.cli("terminate", "web")
    sup.wait_output("web | half\n")


def test_a_stop_does_not_wait_for_whoever_else_holds_stdout(lc):
    sup = lc.start("[service web]\ncommand = sleep 1000\n")
    with open(f"/proc/{sup.wait_ready('web')['pid']}/fd/1", "w"):
        sup.cli("terminate", "web")
        assert sup.instance("web")["state"] == "stopped"


@needs_root
def test_another_user_can_open_dev_stdout(lc):
    sup = lc.start("""
        [service web]
        type = oneshot
        user = nobody
        command = sh -c 'echo out >/dev/stdout; echo err >/dev/stderr'
    """)
    sup.wait_output("web | out\nweb | err\n")


def test_four_instances_share_a_file(lc):
    sup = lc.start("""
        [service web]
        type = oneshot
        instances = 4
        command = seq 20000
        log = web.log
        log_format = prefix
        log_max_size = 64K
        log_keep = 100
    """)
    sup.cli("wait", "web")
    mine = sup.cli("logs", "web:2", "-n", "3")
    sup.cli("shutdown")
    sup.wait_exit()
    log = lc.dir / "web.log"
    lines = list(lines_of(log))
    for instance in range(4):
        assert [line for line in lines if line.startswith(f"web:{instance}")] == \
            [f"web:{instance} | {n}\n" for n in range(1, 20001)]
    assert len(lines) == 80000
    assert all(65500 < part.stat().st_size <= 65536 for part in rotated(log)[:-1])
    assert re.fullmatch(r"(web:2 \| \d+\n){3}", mine.stdout)


def test_deleting_and_moving_the_file(lc, voice):
    sup = lc.start(f"[service web]\ncommand = {voice.command}\nlog = logs/web.log\n")
    log = lc.dir / "logs/web.log"
    for word, remove in (("file", log.unlink), ("folder", lambda: shutil.rmtree(log.parent))):
        wait_for(log.exists)
        remove()
        voice.say(word + "\n")
        assert read_when_written(log).endswith(word)
    log.rename(lc.dir / "moved")
    sup.signal(signal.SIGUSR1)
    wait_for(log.exists, "the reopened file")
    voice.say("reopened\n")
    assert read_when_written(log).endswith("reopened")


@needs_namespaces
def test_a_full_disk_sends_output_to_the_console(lc, voice):
    (lc.dir / "disk").mkdir()
    mount = lc.script("mount", """
        mount -t tmpfs -o size=256k none disk && head -c 200k /dev/zero >disk/ballast
        exec "$@"
    """)
    sup = lc.start(f"""
        [service web]
        command = {voice.command}
        log = disk/web.log
        log_format = plain
    """, pid1=True, prefix=[mount])
    disk = lc.dir.joinpath(f"/proc/{sup.pid}/root{lc.dir}/disk")
    voice.say("".join(f"{n}\n" for n in range(10000, 30000)))
    sup.wait_output("web | 29999\n")
    (disk / "ballast").unlink()
    voice.say("30000\n")
    sup.wait_output("web.log works again")
    filed = (disk / "web.log").read_text().split()
    assert filed[:-1] + re.findall(r"^web \| (.*)", sup.output(), re.M) + filed[-1:] == \
        [str(n) for n in range(10000, 30001)]
    assert sup.output().count("No space left") == 1


@needs_root
@pytest.mark.parametrize("plant", ["symbolic", "hard", "folder"])
def test_a_planted_link_is_not_followed(lc, voice, plant):
    secret = lc.write("private/web.log", "untouched\n", 0o600)
    folder = lc.dir / "theirs/logs"
    folder.mkdir(parents=True)
    lc.give(folder, "nobody")
    lc.give(folder.parent, "nobody")
    sup = lc.start(f"[service web]\ncommand = {voice.command}\nlog = {folder}/web.log\n")
    sup.wait_ready("web")
    (folder / "web.log").unlink()
    if plant == "symbolic":
        lc.run("ln", "-s", secret, folder / "web.log", user="nobody")
    elif plant == "hard":
        os.link(secret, folder / "web.log")
    else:
        folder.rmdir()
        lc.run("ln", "-s", secret.parent, folder, user="nobody")
    voice.say("diverted\n")
    sup.wait_output("diverted\n")
    sup.wait_output("another user controls")
    assert secret.read_text() == "untouched\n"
    assert "untouched" not in sup.cli("logs", "web").stdout


@pytest.mark.parametrize("target", ["console", "web.log"])
def test_logs_follows_across_rotations_and_restarts(lc, voice, target):
    sup = lc.start(f"""
        [service web]
        command = {voice.command}
        log = {target}
        log_format = plain
        log_max_size = 1K
        log_keep = 100
    """)

    def numbers(first, end):
        return "".join(f"{n}\n" for n in range(first, end))

    voice.say(numbers(0, 1000))
    wait_for(lambda: sup.cli("logs", "web", "-n", "1").stdout == "999\n")
    sup.cli("restart", "web")
    follower = sup.cli_background("logs", "web", "-f", "-n", "700")
    assert read_until(follower.stdout.fileno(), b"999\n") == numbers(300, 1000)
    for first in (1000, 2000):
        voice.say(numbers(first, first + 1000))
        last = f"{first + 999}\n".encode()
        assert read_until(follower.stdout.fileno(), last) == numbers(first, first + 1000)
        sup.cli("restart", "web")


def test_a_follower_that_does_not_read_is_dropped(lc):
    os.mkfifo(lc.dir / "go")
    sup = lc.start("""
        [service web]
        type = oneshot
        command = sh -c 'echo begin; read x <go; seq 8000000'
        log = web.log
        log_max_size = 1MB
        log_keep = 1
    """)
    follower = sup.cli_background("logs", "web", "-f")
    read_until(follower.stdout.fileno(), b"begin\n")
    (lc.dir / "go").write_text("\n")
    sup.wait_state("web", "done")
    assert "too slowly" in follower.communicate(timeout=TIMEOUT_S)[0][-300:]
    assert follower.returncode == 1


def test_status_answers_during_a_flood(lc):
    count = scale(20, 1000)
    sup = lc.start(f"""
        [service loud]
        command = yes {"x" * 100}
        instances = {count}
        log = /dev/zero
        nice = 19
    """)
    sup.wait_ready("loud")
    for instance in (0, count - 1):
        wait_for(lambda name=f"loud:{instance}": "xxx" in sup.cli("logs", name, "-n", "1").stdout)


def test_no_line_is_lost_or_torn_by_crashes(lc, voice):
    sup = lc.start(f"""
        [service web]
        command = {voice.command}
        log = web.log
        log_max_size = 1MB
        log_keep = 1000
    """)
    sup.wait_ready("web")
    chance = random.Random(1)
    ended = threading.Event()
    written = [0]

    def write():
        while not ended.wait(0.001):
            text = "".join(f"<{n}>\n" for n in range(written[0], written[0] + 200))
            cut = chance.randrange(len(text))
            voice.say(text[:cut])
            ended.wait(0.001)
            voice.say(text[cut:])
            written[0] += 200

    writer = threading.Thread(target=write, daemon=True)
    writer.start()
    try:
        for _ in range(scale(15, 300)):
            sup.crash()
            sup.start()
    finally:
        ended.set()
    writer.join()
    voice.say("end\n")
    wait_end(lc.dir / "web.log", " end\n")
    bodies = [line[25:] for line in lines_of(lc.dir / "web.log")]
    assert list(dict.fromkeys(bodies)) == [*(f"<{n}>\n" for n in range(written[0])), "end\n"]


def test_output_of_a_service_that_exits_while_no_supervisor_runs(lc):
    os.mkfifo(lc.dir / "go")
    sup = lc.start("""
        [service job]
        type = oneshot
        command = sh -c 'printf "first\\nhalf "; read x <go; printf "and the rest\\nlast"'
    """)
    sup.wait_output("job | first\n")
    sup.crash()
    (lc.dir / "go").write_text("\n")
    wait_for(lambda: not lc.processes("and the rest"), "the service's exit")
    sup.start()
    sup.wait_output("job | half and the rest\n")
    sup.wait_output("job | last\n")


def test_the_log_says_when_a_crash_loop_has_ended(lc):
    sup = lc.start("""
        [service web]
        command = sh -c 'test -e mended && exec sleep 1000'
        restart_delay = 1ms
        restart_max_delay = 1ms
    """)
    sup.wait_output("(16 times now")
    lc.write("mended", "")
    wait_for(lambda: "stayed up" in sup.output(), timeout=10 + TIMEOUT_S)
    *_, failure, recovery = sup.output().splitlines()
    assert "times now" in failure and f"web (pid {sup.instance('web')['pid']}) ready" in recovery
