"""What a service's stdout is: a write end, a terminal, the journal; and lines that do not end."""
import fcntl
import json
import os
import pwd
import re
import signal
import socket
import stat
import sys
import termios

import pytest

from harness import Terminal, alive, needs_root, read_when_written, wait_for
from harness.output import TIME, Voice, read_until, wait_end

ASYNCIO_WRITER = """
import asyncio, sys
async def main():
    loop = asyncio.get_running_loop()
    pipe, _ = await loop.connect_write_pipe(asyncio.Protocol, getattr(sys, sys.argv[1]))
    for n in range(50):
        pipe.write(b"%d\\n" % n)
        await asyncio.sleep(0.001)
asyncio.run(main())
"""
BECOME_NOBODY = "setpriv --reuid=nobody --regid=nogroup --clear-groups"
BY_NAME = "echo out >/dev/stdout; echo err >/dev/stderr"


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_asyncio_takes_it_for_a_write_end(lc, stream):
    sup = lc.start(f"""
        [service job]
        type = oneshot
        command = {sys.executable} {lc.write("job.py", ASYNCIO_WRITER)} {stream}
        log = job.log
        log_format = json
    """)
    sup.wait_state("job", "done")
    lines = read_when_written(lc.dir / "job.log", 50).splitlines()
    assert [json.loads(line)["message"] for line in lines] == [str(n) for n in range(50)]


def test_a_writer_outlives_the_supervisor_and_the_keeper(lc):
    voice = Voice(lc)
    sup = lc.start(f"[service web]\ncommand = {voice.command}\n")
    pid = sup.wait_ready("web")["pid"]
    keeper, = wait_for(lambda: lc.processes("lastcall-keeper"))
    sup.crash()
    os.kill(keeper, signal.SIGKILL)
    wait_for(lambda: not alive(keeper))
    voice.say("nobody reads this yet\n")
    wait_for(lambda: fcntl.ioctl(voice.fd, termios.FIONREAD, bytes(4)) == bytes(4), "the read")
    sup.start()
    sup.wait_output("web | nobody reads this yet\n")
    assert sup.instance("web")["pid"] == pid


@needs_root
@pytest.mark.parametrize("log", ["console", "inherit"])
def test_a_program_that_changes_user_can_open_dev_stdout(lc, log):
    config = lc.write("t.ini", f"""
        [service job]
        command = {BECOME_NOBODY} sh -c '{BY_NAME}'
        essential = yes
        log = {log}
    """)
    done = lc.cli("-s", lc.dir / "t.sock", "run", "-c", config)
    assert re.findall(r"\b(out|err)$", done.stdout + done.stderr, re.M) == ["out", "err"]


@needs_root
def test_a_wrapped_user_can_write_to_our_pipes_by_name_but_not_read_them(lc):
    done = lc.cli("run", "--user", "nobody", "--", "sh", "-c", f"{BY_NAME}; test ! -r /dev/stdout")
    assert (done.stdout, done.stderr) == ("out\n", "err\n")


def test_an_unfinished_line_is_shown_and_then_continued(lc):
    voice = Voice(lc)
    sup = lc.start(f"[service build]\ncommand = {voice.command}\n")
    sup.wait_output("ready")
    follower = sup.cli_background("logs", "build", "-f")
    voice.say("Begun\nCompiling")
    sup.wait_output("build | Compiling")
    assert sup.cli("logs", "build").stdout == "build | Begun\nbuild | Compiling\n"
    voice.say("... ")
    followed = read_until(follower.stdout.fileno(), b"... ")
    voice.say("done\n")
    followed += read_until(follower.stdout.fileno(), b"done\n")
    whole = "build | Begun\nbuild | Compiling... done\n"
    assert followed == sup.cli("logs", "build").stdout == whole
    assert sup.output().endswith("\n" + whole)


@pytest.mark.parametrize("interruption", ["another service", "reexec", "crash"])
def test_an_interrupted_line_comes_again_whole(lc, interruption):
    first, second = Voice(lc, "a"), Voice(lc, "b")
    sup = lc.start(f"[service a]\ncommand = {first.command}\n"
                   f"[service b]\ncommand = {second.command}\n")
    sup.wait_output("ready", 2)
    first.say("Compiling... ")
    sup.wait_output("a | Compiling... ")
    if interruption == "reexec":
        sup.cli("reexec")
    elif interruption == "crash":
        sup.crash()
        sup.start()
    second.say("hello\n")
    sup.wait_output("\nb | hello\n")
    first.say("done\n")
    sup.wait_output("\na | Compiling... done\n")
    assert all(re.fullmatch(r"lastcall: [^|]*|b \| hello|a \| Compiling... (done)?", line)
               for line in sup.output().splitlines())


def test_files_and_json_keep_whole_lines(lc):
    sup = lc.start("""
        [defaults]
        command = sh -c 'printf half; exec sleep 1000'
        [service json]
        log_format = json
        [service filed]
        log = filed.log
        after = json
    """)
    wait_for(lambda: "half" in sup.cli("logs", "filed").stdout)
    assert (lc.dir / "filed.log").read_text() == ""
    assert "half" not in sup.output() + sup.cli("logs", "json").stdout
    sup.cli("terminate", "--all")
    assert re.fullmatch(TIME + " half\n", (lc.dir / "filed.log").read_text())
    assert '"message":"half"' in sup.output()


@pytest.mark.parametrize("log_format", ["plain", "json"])
def test_a_terminal_unbuffers_python_and_leaves_no_cr(lc, log_format):
    script = lc.write("app.py", r"""
        import os, sys, time
        print(os.isatty(1), os.isatty(2), os.get_terminal_size(1).columns)
        print("\x1b[32mgreen\x1b[0m\r")
        print("\r10%\r20%\r\r")
        os.system("stty opost onlcr <&1")
        print("cooked")
        time.sleep(1000)
    """)
    lc.start(f"""
        [service app]
        command = {sys.executable} {script}
        tty = yes
        log = app.log
        log_format = {log_format}
    """, env={"PYTHONUNBUFFERED": None})
    wait_for(lambda: (lc.dir / "app.log").exists() and "cooked" in (lc.dir / "app.log").read_text())
    lines = (lc.dir / "app.log").read_bytes().decode().split("\n")[:-1]
    if log_format == "json":
        lines = [json.loads(line)["message"] for line in lines]
    assert [line for line in lines if line] == \
        ["True True 80", "\x1b[32mgreen\x1b[0m", "10%", "20%", "cooked"]


def test_a_terminal_loses_nothing_to_a_slow_console_or_an_exit(lc):
    reader, console = os.pipe()
    lc.start("[service job]\ncommand = seq 200000\ntty = yes\nessential = yes\n", stdout=console,
             wait=False)
    os.close(console)
    with open(reader, "rb", buffering=0) as stream:
        shown = b"".join(iter(lambda: stream.read(64), b""))
    assert shown.decode() == "".join(f"job | {n}\n" for n in range(1, 200001))


def test_a_terminal_survives_reexec_and_a_crash(lc):
    voice = Voice(lc)
    sup = lc.start(f"[service web]\ncommand = {voice.command}\ntty = yes\n")
    pid = sup.wait_ready("web")["pid"]
    sup.cli("reexec")
    voice.say("one\n")
    sup.wait_output("web | one\n")
    sup.crash()
    voice.say("two\n")
    sup.start()
    sup.wait_output("web | two\n")
    assert sup.instance("web")["pid"] == pid


@needs_root
def test_a_terminal_belongs_to_the_service_s_user(lc):
    sup = lc.start(f"""
        [service web]
        type = oneshot
        tty = yes
        user = nobody
        command = sh -c '{BY_NAME}; stat -Lc "%U %a" /dev/stdout'
    """)
    sup.wait_output("web | out\nweb | err\nweb | nobody 600\n")


@needs_root
def test_log_mode_and_owner_hold_through_rotation(lc):
    voice = Voice(lc)
    log = lc.write("logs/web.log", "from before\n", 0o600)
    lc.start(f"""
        [service web]
        command = {voice.command}
        log = {log}
        log_max_size = 1K
        log_mode = 0460
        log_owner = nobody:daemon
    """, prefix=["sh", "-c", 'umask 077; exec "$@"', "sh"])
    voice.say("some line\n" * 50 + "end\n")
    wait_end(log, " end\n")
    for part in (log, log.with_name("web.log.1")):
        assert (part.owner(), part.group()) == ("nobody", "daemon")
        assert stat.S_IMODE(part.stat().st_mode) == 0o460
    assert "end" in lc.run("cat", log, user="nobody").stdout


def test_an_unknown_log_owner_is_reported_and_nothing_is_lost(lc):
    sup = lc.start("[service job]\ntype = oneshot\ncommand = echo kept\nlog = job.log\n"
                   "log_owner = no-such-user\n")
    sup.wait_output('log_owner: there is no user "no-such-user"')
    wait_end(lc.dir / "job.log", " kept\n")
    assert (lc.dir / "job.log").owner() == pwd.getpwuid(os.geteuid()).pw_name


def test_lines_for_the_journal_carry_their_priority(lc):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        status = os.fstat(theirs.fileno())
        lc.start("""
            [supervisor]
            log_format = timestamp
            [service a]
            command = sh -c 'echo plain; echo "<3>an error"; echo "<8>text"; exec sleep 1000'
            [service b]
            command = sh -c 'sleep 0.1; echo "<4>a warning"; exit 3'
            log_format = plain
            restart = never
        """, stdout=theirs, stderr=theirs,
                 env={"JOURNAL_STREAM": f"{status.st_dev}:{status.st_ino}"})
        text = ""
        while "status 3\n" not in text or "text\n" not in text:
            text += read_until(ours.fileno(), b"\n")
    lines = re.sub(r"pid \d+", "pid", text).splitlines()
    assert {"a | plain", "<3>a | an error", "a | <8>text", "<4>a warning",
            "<6>a (pid) ready: it has started", "<3>b failed: exited with status 3"} <= set(lines)


def test_a_configs_faults_are_errors_in_the_journal(lc):
    lc.write("bad.ini", "[service a]\ncommand = true\ngrase = 1\nnice = x\n")
    with open(lc.dir / "journal", "w") as journal:
        status = os.fstat(journal.fileno())
        lc.cli("-s", "s.sock", "run", "-c", "bad.ini", code=2, stderr=journal,
               env={"JOURNAL_STREAM": f"{status.st_dev}:{status.st_ino}"})
    lines = (lc.dir / "journal").read_text().splitlines()
    assert [line.split(" ")[0] for line in lines] == ["<3>bad.ini:3:", "<3>bad.ini:4:"]


def test_a_journal_that_is_not_our_output_changes_nothing(lc):
    sup = lc.start("[service a]\ncommand = sh -c 'echo \"<3>text\"; exec sleep 1000'\n",
                   env={"JOURNAL_STREAM": "8:1"})
    sup.wait_output("a | <3>text\n")
    sup.wait_output("lastcall: a (pid")


def test_the_supervisor_s_own_lines_take_a_format(lc):
    config = """
        [supervisor]
        log_format = {}
        [service web]
        command = sleep 1000
        [service bad]
        command = '/no "such" program'
        restart = never
    """
    sup = lc.start(config.format("json"))
    sup.wait_ready("web")
    sup.crash()
    sup.start()
    sup.wait_output("took over")
    entries = [json.loads(line) for line in sup.output().splitlines()]
    assert all(re.fullmatch(TIME, entry["time"]) for entry in entries)
    failure, = (entry for entry in entries if entry["level"] == "error")
    assert failure["service"] == "bad" and '/no "such" program' in failure["message"]

    sup.write_config(config.format("timestamp"))
    sup.cli("reload")
    sup.cli("terminate", "web")
    wait_for(lambda: re.search(f"^{TIME} lastcall: web.* stopped", sup.output(), re.M))


def test_neighbours_get_different_colours(lc):
    names = [f"s{n}" for n in range(12)]
    config = lc.write("t.ini", "[defaults]\ncommand = sh -c 'echo hello; exec sleep 1000'\n"
                      + "".join(f"[service {name}]\n" for name in names))
    address = ("-s", lc.dir / "t.sock")
    console = Terminal(lc, lc.lastcall, *address, "run", "-c", config)
    wait_for(lambda: console.screen().count("hello") == len(names))
    client = Terminal(lc, lc.lastcall, *address, "logs")
    assert client.wait_exit() == 0
    shown = [{name: code for code, name in re.findall(r"\x1b\[(\d+)m(s\d+) +\|", each.screen())}
             for each in (console, client)]
    assert shown[0] == shown[1]
    codes = [shown[0][name] for name in names]
    assert all(len(set(codes[at:at + 5])) == 5 for at in range(len(names) - 4))
    lc.cli(*address, "shutdown")
