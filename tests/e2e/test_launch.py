"""What a service starts with: words, environment, folder, user, limits, signals and descriptors."""
import os
import pwd
import resource
import signal

import pytest

from harness import (descriptors, environment_of, needs_root, proc_status, read_when_written,
                     wait_for)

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
    assert sorted(descriptors(pid)) == [0, 1, 2]
    assert descriptors(pid)[0] == "/dev/null"
    sup.signal(signal.SIGTERM)
    assert sup.wait_exit() == 0


def test_a_supervisor_started_with_closed_streams_works(lc):
    sup = lc.start("[service web]\ncommand = sh -c 'echo hello && exec puppet'\n",
                   prefix=["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"])
    lc.journal.wait("web start")
    sup.cli("shutdown")
    assert sup.wait_exit() == 0
