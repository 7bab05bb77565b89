"""Configs as people write them, through `check`, `run` and `reload`."""
import json
import os
import re

import pytest

from harness import SOURCE, environment_of

CLEAN = """\
[defaults]
grace = 1m30s
env_file = app.env

[service café]
command = sleep "a ; b # c" 100% $GREETING '$GREETING' ${MISSING:-x y} $LASTCALL_INSTANCE
env = LINE=it's $GREETING
stop_signal = SIGQUIT
instances = 2
"""
ENV = 'GREETING="grüß\ndich"\nPLAIN=a b\n'
WAYS_TO_SAVE = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "no last newline": str.rstrip,
    "indented": lambda text: re.sub(r"(?m)^(?!dich)", " \t", text),
    "tabs": lambda text: text.replace(" = ", "\t=\t"),
    "comments": lambda text: re.sub(r"(?m)(?<!grüß)$", "  # note", text),
    "letter case": lambda text: text.replace("service", "SERVICE").replace("stop_s", "Stop-S"),
    "export": lambda text: text.replace("PLAIN", "export PLAIN"),
}


def checked(lc, config, env=ENV, *options):
    (lc.dir / "lastcall.ini").write_bytes(config.encode())
    (lc.dir / "app.env").write_bytes(env.encode())
    return json.loads(lc.cli("check", "--json", *options).stdout)["services"]


def faults(lc, config, **options):
    lc.write("lastcall.ini", config)
    result = lc.cli("check", "-c", "lastcall.ini", code=2, **options)
    assert result.stdout == ""
    return result.stderr


def test_check_shows_what_instance_0_would_get(lc):
    assert checked(lc, CLEAN) == [{
        "name": "café", "user": None, "directory": str(lc.dir), "instances": 2,
        "argv": ["sleep", "a ; b # c", "100%", "grüß\ndich", "$GREETING", "x y", "0"],
        "autostart": True, "grace": 90, "stop_signal": "QUIT"}]
    env = checked(lc, CLEAN, ENV, "--show-env")[0]["env"]
    assert env["LINE"] == "it's grüß\ndich"
    assert (env["PLAIN"], env["LASTCALL_GRACE"]) == ("a b", "90")


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
def test_saved_files_read_like_clean_ones(lc, way):
    save = WAYS_TO_SAVE[way]
    assert (checked(lc, save(CLEAN), save(ENV), "--show-env") ==
            checked(lc, CLEAN, ENV, "--show-env"))


def test_a_launch_agrees_with_check(lc):
    lc.write("app.env", ENV)
    long_word = "x" * 300
    sup = lc.start(f"""
        [service web]
        command = idle 100% "$PLAIN" \\
            {long_word} $LASTCALL_SERVICE
        env_file = app.env
        env = LINE=$PLAIN; not a comment ; a comment
    """, env={"LISTEN_ADDR": "kept", "LISTEN_FDNAMES": "dropped"})
    pid = sup.wait_ready("web")["pid"]
    with open(f"/proc/{pid}/cmdline", encoding="utf-8") as file:
        argv = file.read().split("\0")[:-1]
    foreseen = json.loads(lc.cli("check", "-c", sup.config, "--json").stdout)["services"][0]
    assert argv == foreseen["argv"] == ["idle", "100%", "a b", long_word, "web"]
    env = environment_of(pid)
    assert (env["LINE"], env["LISTEN_ADDR"]) == ("a b; not a comment", "kept")
    assert "LISTEN_FDNAMES" not in env


def test_every_fault_is_told_with_its_line(lc):
    told = faults(lc, "[service web]\ncommand = true | false\ngarce = 1\nnice = $TOKEN\n"
                      "needs = dbb\n[service db]\ncommand = true $UNSET\ngrace = 1,5\n",
                  env={"TOKEN": "hunter2"})
    wanted = {2: "sh -c 'true | false'", 3: '"grace"', 4: "$TOKEN", 5: '"db"', 7: "UNSET",
              8: "comma"}
    assert len(told.splitlines()) == len(wanted)
    for line, (number, part) in zip(told.splitlines(), wanted.items()):
        assert line.startswith(f"lastcall.ini:{number}: ") and part in line
    assert "hunter2" not in told


def test_what_this_machine_lacks_is_only_a_warning(lc):
    lc.write("plain", "")
    lc.write("lastcall.ini", "[service web]\ncommand = no-such-program $FROM_FILE\n"
                             "user = no-such-user\ngroup = no-such-group\ndirectory = /no/such\n"
                             f"env_file = no-such.env\non_shutdown = {lc.dir}/plain\n")
    result = lc.cli("check", "--json")
    assert re.findall(r":(\d): warning: ", result.stderr) == list("234567")
    assert "not executable" in result.stderr
    assert json.loads(result.stdout)["services"][0]["argv"] == ["no-such-program", "$FROM_FILE"]


@pytest.mark.parametrize("lines, part", [
    ("limit = rss 20M", "does not enforce rss"),
    ("limit = nproc 5\nuser = root", "use tasks_max"),
    ("stop_signal = STOP", "ends no process"),
    ("recycle_memory = 1G\nmemory_max = 500M", "killed at memory_max"),
    ("recycle_age = 1d\ntype = oneshot", "no effect on a oneshot"),
    ("timezone = UTC", "without schedule"),
    ("listen_mode = 600\nlisten = :80", "without a Unix socket"),
    ("trusted_proxies = 10.0.0.0/8\nlisten = :80\nhandoff = tcp", "auto or http"),
    ("health_header = Host: a\nhealth = tcp :80", "without an http probe"),
    ("log_owner = nobody", "without a log file"),
    ("tty = yes\nlog = inherit", "console or a file"),
])
def test_a_setting_that_does_nothing_gets_a_warning(lc, lines, part):
    lc.write("lastcall.ini", f"[service a]\ncommand = true\n{lines}\n")
    warning, = lc.cli("check", "-c", "lastcall.ini").stderr.splitlines()
    assert warning.startswith("lastcall.ini:3: warning: ") and part in warning


@pytest.mark.parametrize("lines, part", [
    ("cpu_max = 2", "200% for two"),
    ("memory_max = 512", "write a unit"),
    ("capabilities = NET_BIND_SERVCE", '"NET_BIND_SERVICE"'),
    ("ignore_signals = PIPE KILL", "KILL cannot be ignored"),
    ("trusted_proxies = 10.0.0.0/33", "not an address or a range"),
    ("health_header = Bearer hunter2", "NAME: VALUE"),
    ("health_header = Host: $UNSET\nhealth = http://localhost/", "UNSET is not set"),
    ("log_mode = 888", "octal mode"),
    ("user = www:", "USER:GROUP"),
    ("group = a\nuser = www:b", "another group"),
    ("timeout = 5s", "only a oneshot"),
    ("schedule = 61 * * * *", "61"),
    ("type = forking\nschedule = @daily", "is a oneshot"),
    ("timezone = Mars/Olympus\nschedule = @daily", "Mars/Olympus"),
    ("on_failure = mail root < log", "shell operator"),
])
def test_a_faulty_value_names_its_cause(lc, lines, part):
    told = faults(lc, f"[service a]\ncommand = true\n{lines}\n")
    assert told.startswith("lastcall.ini:3: ") and part in told and "hunter2" not in told


@pytest.mark.parametrize("cap, seconds", [("none", "32.5"), ("1m", "32.5"), ("20", "20")])
def test_longest_shutdown(lc, cap, seconds):
    lc.write("lastcall.ini", f"[supervisor]\nshutdown_timeout = {cap}\n[defaults]\ncommand = true\n"
                             "[service web]\nneeds = db\ngrace = 30\n[service db]\ngrace = 2.5\n"
                             "[service alone]\ngrace = 31\n")
    assert f"longest shutdown: {seconds}s" in lc.cli("check").stdout


def test_check_reads_a_pipe(lc):
    assert "1 service" in lc.cli("check", "-c", "/dev/stdin",
                                 input="[service a]\ncommand = true").stdout


@pytest.mark.parametrize("command", ["check", "run"])
def test_a_supervisord_config_is_sent_to_import(lc, command):
    lc.write("old.conf", "[supervisord]\nnodaemon=true\n[program:web]\ncommand=true\n")
    assert "lastcall import" in lc.cli(command, "-c", "old.conf", code=2).stderr


@pytest.mark.parametrize("kind", ["fifo", "zero", "huge", "utf16"])
@pytest.mark.parametrize("role", ["config", "include", "env_file"])
def test_no_file_can_hang_a_reload(lc, role, kind):
    config = "[supervisor]\ninclude = include\n[service web]\ncommand = idle\nenv_file = env_file\n"
    lc.write("include", "")
    lc.write("env_file", "")
    sup = lc.start(config)
    pid = sup.wait_ready("web")["pid"]
    path = sup.config if role == "config" else lc.dir / role
    path.unlink()
    if kind == "fifo":
        os.mkfifo(path)
    elif kind == "zero":
        path.symlink_to("/dev/zero")
    elif kind == "huge":
        path.touch()
        os.truncate(path, 1 << 30)
    else:
        path.write_text("# nothing\n", encoding="utf-16")
    cause = {"fifo": "a pipe", "zero": "a device", "huge": "too large", "utf16": "UTF-16"}[kind]
    assert cause in sup.cli("reload", code=2).stderr
    assert sup.instance("web")["pid"] == pid


def test_the_manual_matches_the_key_table():
    table = (SOURCE / "lib/config/key_table.h").read_text()
    rows = re.findall(r'(?m)^KEY\(\w+,\s*"(\w+)",\s*"[^"]*",\s*"([^"]*)",(.*(?:\n .*)*)', table)
    assert len(rows) == table.count("\nKEY(") > 0
    manual = (SOURCE / "man/lastcall.ini.5.scd").read_text()
    entries = re.findall(r"(?m)^\*(\w+)\* = .* \(default: (.*?)(; repeatable)?\)$", manual)
    assert (sorted((name, default, bool(repeatable)) for name, default, repeatable in entries) ==
            sorted((name, default, "KEY_REPEATABLE" in rest) for name, default, rest in rows))


def test_the_example_in_the_manual_is_valid(lc):
    example = (SOURCE / "man/lastcall.ini.5.scd").read_text().split("```")[1]
    assert [service["name"] for service in checked(lc, example)] == ["migrate", "cache", "web"]
