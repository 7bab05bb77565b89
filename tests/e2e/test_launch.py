"""What a service starts with: words, environment, folder, user, limits, signals and descriptors."""
import os
import pwd
import resource
import signal
from pathlib import Path

import pytest

from harness import (descriptors, environment_of, needs_namespaces, needs_root, proc_status,
                     read_when_written, wait_for)

SHOW_WORDS = "sh -c 'printf \"%s\\n\" \"$@\" > words; exec idle' sh"


def test_the_environment_is_layered_and_the_last_wins(lc):
    lc.write("vars.env", "FROM_FILE=file\nOVERRIDDEN=file\nFILE_WINS=file\n")
    sup = lc.start("""
        [service web]
        command = idle
        env_file = vars.env
        env = OVERRIDDEN=config
        env = JOINED=${INHERITED}-${FROM_FILE}-${UNSET:-default}
        grace = 7s
    """, env={"INHERITED": "outer", "FILE_WINS": "outer"})
    wanted = {"INHERITED": "outer", "FILE_WINS": "file", "OVERRIDDEN": "config",
              "JOINED": "outer-file-default", "LASTCALL_SERVICE": "web", "LASTCALL_INSTANCE": "0",
              "LASTCALL_GENERATION": "1", "LASTCALL_GRACE": "7"}
    env = environment_of(sup.wait_ready("web")["pid"])
    assert {name: env.get(name) for name in wanted} == wanted
    assert not {"PORT", "LISTEN_FDS", "WATCHDOG_USEC", "MAINPID"} & set(env)


def test_an_env_file_is_read_at_each_start(lc):
    lc.write("vars.env", "COLOUR=red\n")
    sup = lc.start("[service web]\ncommand = idle\nenv_file = vars.env\n")
    sup.wait_ready("web")
    lc.write("vars.env", "COLOUR=green\n")
    sup.cli("restart", "web")
    assert environment_of(sup.instance("web")["pid"])["COLOUR"] == "green"


def test_words_arrive_as_written(lc):
    long = "x" * 150 + "=" + "y" * 149
    lc.start(f"""
        [service web]
        command = {SHOW_WORDS} 100% %(name)s %s {long} "a ; b" $SPACED '$SPACED' $$
    """, env={"SPACED": "one  word"})
    assert read_when_written(lc.dir / "words", 8).splitlines() == \
        ["100%", "%(name)s", "%s", long, "a ; b", "one  word", "$SPACED", "$"]


def test_the_folder_is_the_configs_and_links_are_followed_at_each_launch(lc):
    config = lc.write("site/app.ini", """
        [defaults]
        command = idle
        [service plain]
        [service web]
        directory = current
    """)
    site = config.parent
    (site / "v1").mkdir()
    (site / "v2").mkdir()
    (site / "current").symlink_to("v1")
    sup = lc.launch("-c", config)

    def folder(name):
        return os.readlink(f"/proc/{sup.wait_ready(name)['pid']}/cwd")

    assert (folder("plain"), folder("web")) == (str(site), str(site / "v1"))
    (site / "current").unlink()
    (site / "current").symlink_to("v2")
    sup.cli("upgrade", "web")
    assert folder("web") == str(site / "v2")


def test_limits_umask_and_priorities_are_set(lc):
    sup = lc.start("""
        [service web]
        command = idle
        limit = nofile 77
        limit = core 0
        umask = 027
        nice = 19
        oom_score_adj = 1000
    """)
    pid = sup.wait_ready("web")["pid"]
    assert resource.prlimit(pid, resource.RLIMIT_NOFILE)[0] == 77
    assert resource.prlimit(pid, resource.RLIMIT_CORE)[0] == 0
    assert proc_status(pid)["Umask"] == "0027"
    assert os.getpriority(os.PRIO_PROCESS, pid) == 19
    assert lc.run("cat", f"/proc/{pid}/oom_score_adj").stdout == "1000\n"


def test_the_umask_is_inherited(lc):
    sup = lc.start("[service web]\ncommand = idle\n", umask=0o002)
    assert proc_status(sup.wait_ready("web")["pid"])["Umask"] == "0002"


@needs_root
def test_another_user_gets_its_groups_and_home_and_can_open_stdout(lc):
    nobody = pwd.getpwnam("nobody")
    sup = lc.start("""
        [service web]
        command = sh -c 'echo "out $HOME $USER $LOGNAME" > /dev/stdout; \\
                         echo "err $USER" > /dev/stderr; exec idle'
        user = nobody
        on_shutdown = sh -c 'echo "hook $(id -un)" > /dev/stdout'
        [service grouped]
        command = idle
        user = nobody
        group = daemon
    """, extra_groups=[0, 4])
    status = proc_status(sup.wait_ready("web")["pid"])
    assert status["Uid"].split() == [str(nobody.pw_uid)] * 4
    assert status["Gid"].split() == [str(nobody.pw_gid)] * 4
    assert set(map(int, status["Groups"].split())) == set(os.getgrouplist("nobody", nobody.pw_gid))
    assert proc_status(sup.wait_ready("grouped")["pid"])["Gid"].split() == ["1"] * 4
    sup.wait_output(f"out {nobody.pw_dir} nobody nobody")
    sup.wait_output("err nobody")
    sup.cli("terminate", "web")
    sup.wait_output("hook nobody")


@needs_root
def test_a_service_never_runs_as_the_wrong_user(lc):
    sup = lc.start("[service web]\ncommand = puppet\nuser = daemon\nautostart = no\n",
                   user="nobody")
    assert "daemon" in sup.cli("start", "web", code=1).stderr
    assert lc.journal.events() == []


@pytest.mark.parametrize("settings, culprit, cause", [
    ("command = ./missing", "missing", "no such file"),
    ("command = no-such-program", "no-such-program", "no such file"),
    ("command = ./lastcall.ini", "lastcall.ini", "permission denied"),
    ("command = idle\ndirectory = nowhere", "nowhere", "no such file"),
    ("command = idle\nenv_file = none.env", "none.env", "no such file"),
    ("command = idle\nuser = no-such-user", "no-such-user", "user")])
def test_a_failed_launch_names_the_service_the_path_and_the_cause(lc, settings, culprit, cause):
    sup = lc.start(f"[service shop]\n{settings}\nautostart = no\nrestart = never\n")
    shown_at_start = len(sup.output())

    def explained(text):
        return any("shop" in line and culprit in line and cause.lower() in line.lower()
                   for line in text.splitlines())

    message = sup.cli("start", "shop", code=1).stderr
    assert explained(message), message
    wait_for(lambda: explained(sup.output()[shown_at_start:]), "the same on the console")
    assert sup.instance("shop")["state"] == "failed"


def test_no_blocked_or_ignored_signal_or_stray_descriptor_is_passed_on(lc):
    ignored = "HUP,INT,QUIT,PIPE,USR2,TERM,CHLD,RTMIN"
    with open(lc.write("stray", "")) as stray:
        sup = lc.start("[service web]\ncommand = idle\n", pass_fds=[stray.fileno()],
                       prefix=["env", f"--ignore-signal={ignored}", "--block-signal"])
    pid = sup.wait_ready("web")["pid"]
    status = proc_status(pid)
    assert (int(status["SigBlk"], 16), int(status["SigIgn"], 16)) == (0, 0)
    assert sorted(descriptors(pid)) == [0, 1, 2, 63]
    assert descriptors(pid)[63] == descriptors(pid)[1]
    assert descriptors(pid)[0] == "/dev/null"
    sup.signal(signal.SIGTERM)
    assert sup.wait_exit() == 0


def test_a_supervisor_started_with_closed_streams_works(lc):
    sup = lc.start("[service web]\ncommand = sh -c 'echo hello && exec puppet'\n",
                   prefix=["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"])
    lc.journal.wait("web start")
    sup.cli("shutdown")
    assert sup.wait_exit() == 0


def test_pwd_is_the_directory_unless_the_service_sets_it(lc):
    (lc.dir / "site").mkdir()
    sup = lc.start("""
        [defaults]
        command = idle
        directory = site
        [service web]
        [service own]
        env = PWD=/own
    """, env={"PWD": "/stale"})
    assert environment_of(sup.wait_ready("web")["pid"])["PWD"] == str(lc.dir / "site")
    assert environment_of(sup.wait_ready("own")["pid"])["PWD"] == "/own"


@needs_root
@needs_namespaces
def test_groups_are_looked_up_at_each_start(lc):
    groups = lc.write("group", Path("/etc/group").read_text())
    private = ["unshare", "--mount", "sh", "-c", 'mount --bind group /etc/group && exec "$@"', "sh"]
    sup = lc.start("[service web]\ncommand = idle\nuser = nobody\n", prefix=private)
    assert "54322" not in proc_status(sup.wait_ready("web")["pid"])["Groups"]
    with open(groups, "a") as file:
        file.write("added:x:54322:nobody\n")
    sup.cli("restart", "web")
    assert "54322" in proc_status(sup.instance("web")["pid"])["Groups"]


@needs_root
@pytest.mark.parametrize("user, ids", [("54321:54322", "54321 54322"), ("daemon:root", "1 0")])
def test_a_user_may_come_with_a_group(lc, user, ids):
    script = "echo $(id -u) $(id -g)"
    assert lc.cli("run", "--user", user, "--", "sh", "-c", script).stdout.strip() == ids


def patched_true(old, new):
    program = Path("/bin/true").read_bytes()
    assert old in program[:1024]
    return program.replace(old, new, 1)


@pytest.mark.parametrize("content, code, cause", [
    (b"#!/bin/sh\r\ntrue\r\n", 127, "CRLF"),
    (b"#! /no/such/python -u\n", 127, "its interpreter /no/such/python: No such file"),
    (b"#!/etc/passwd\n", 126, "its interpreter /etc/passwd cannot be run: Permission denied"),
    (patched_true(b"/ld-", b"/xx-"), 127, "/xx-"),
    (patched_true(b"\x7fELF", b"\x7fEL\0"), 126, "not a program for this machine")],
    ids=["crlf", "no interpreter", "bad interpreter", "no loader", "damaged"])
@pytest.mark.parametrize("command", ["./entry", "entry"])
def test_a_program_that_exists_and_cannot_run_gets_its_cause_named(lc, command, content, code,
                                                                   cause):
    (lc.dir / "entry").write_bytes(content)
    (lc.dir / "entry").chmod(0o755)
    path = {"PATH": f"/nowhere:{lc.dir}:/bin"}
    assert cause in lc.cli("run", "--", command, code=code, env=path).stderr


def test_text_with_no_interpreter_line_is_a_shell_script(lc):
    lc.write("entry", "exit $1\n").chmod(0o755)
    lc.cli("run", "--", "./entry", "7", code=7)


def test_signals_can_be_ignored_and_new_privileges_denied(lc):
    sup = lc.start("""
        [service web]
        command = idle
        ignore_signals = PIPE HUP
        no_new_privileges = yes
    """)
    status = proc_status(sup.wait_ready("web")["pid"])
    assert int(status["SigIgn"], 16) == 1 << signal.SIGPIPE - 1 | 1 << signal.SIGHUP - 1
    assert status["NoNewPrivs"] == "1"


@needs_root
def test_a_user_keeps_just_the_capabilities_that_are_named(lc):
    sup = lc.start("""
        [service web]
        command = sh -c 'exec idle'
        user = nobody
        capabilities = NET_BIND_SERVICE BLOCK_SUSPEND
    """)
    status = proc_status(sup.wait_ready("web")["pid"])
    assert {int(status[kind], 16) for kind in ("CapEff", "CapPrm", "CapAmb")} == {1 << 10 | 1 << 36}


@needs_root
def test_a_capability_that_lastcall_lacks_fails_the_start(lc):
    sup = lc.start("[service web]\ncommand = idle\ncapabilities = NET_RAW\nautostart = no\n",
                   user="nobody")
    assert "capabilities" in sup.cli("start", "web", code=1).stderr


def test_an_open_stdin_does_not_end_even_with_the_supervisor(lc):
    sup = lc.start("""
        [defaults]
        command = sh -c 'cat; touch $LASTCALL_SERVICE.ended; exec idle'
        [service open]
        stdin = open
        [service plain]
    """)
    pid = sup.wait_ready("open")["pid"]
    wait_for((lc.dir / "plain.ended").exists)
    sup.crash()
    sup.start()
    assert sup.instance("open")["pid"] == pid
    assert not (lc.dir / "open.ended").exists()


def test_a_service_with_a_terminal_is_told_its_kind(lc):
    sup = lc.start("[service web]\ncommand = idle\ntty = yes\n", env={"TERM": "dumb"})
    assert environment_of(sup.wait_ready("web")["pid"])["TERM"] == "xterm-256color"
