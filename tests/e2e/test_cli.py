"""The command line: usage, output, the terminal, finding the supervisor, and what documents it."""
import json
import os
import re
import signal
import socket

import pytest

from harness import (SOURCE, Terminal, alive, needs_namespaces, needs_program, needs_root, unshare,
                     wait_for)

PAIR = """
    [service cache]
    command = puppet

    [service web]
    command = puppet
    instances = 2
    needs = cache

    [service spare]
    command = puppet
    autostart = no
"""
SLOW = """
    [service cache]
    command = puppet

    [service web]
    command = puppet -g gate
    needs = cache
    grace = 50s
"""
XTERM = {"TERM": "xterm"}
COMPLETIONS = SOURCE / "conf/completions"


def command_table(lc):
    """Each command's long options, as --help has them from the table."""
    listing = lc.cli("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    names = [name for line in listing.splitlines()
             for name in re.match(r"  (\w+(?:, \w+)?)", line)[1].split(", ")]
    return {name: set(re.findall(r"^  (?:-\w, | {4})(--[a-z-]+)", lc.cli(name, "--help").stdout,
                                 re.MULTILINE)) for name in names}


@pytest.mark.parametrize("words, message", [
    ("statsu", "did you mean 'status'"),
    ("ps", "did you mean 'status'"),
    ("help frobnicate", "unknown command 'frobnicate'"),
    ("terminate", "needs a service's name, or --all"),
    ("terminate web --all", "not both"),
    ("terminate web --grase 5", "did you mean --grace"),
    ("terminate web --grace", "--grace needs a value"),
    ("terminate web --grace soon", "--grace: "),
    ("kill web --grace 5", "kill has no option --grace"),
    ("status --json=yes", "takes no value"),
    ("status --tagged", "no option --tagged"),
    ("wait web --for ever", "neither stopped nor ready"),
    ("signal web", "web"),
    ("signal HUP", "needs a service's name"),
    ("logs -n -1", "--lines: "),
    ("logs --since teatime", "is not a time"),
    ("upgrade web --canary 0%", "is not a share"),
    ("upgrade web --canary 100%", "is not a share"),
    ("upgrade web --canary 0.1", "is not a share"),
    ("upgrade web --canary 1e1%", "is not a share"),
    ("upgrade web --canary 2,5%", "is not a share"),
    ("rollback", "needs a service's name"),
    ("exec web", "exec NAME -- COMMAND"),
    ("exec web --", "exec NAME -- COMMAND"),
    ("shutdown web", "does not take 'web'"),
    ("import", "needs a FILE"),
    ("import missing.conf", "missing.conf"),
    ("run sleep 1", "run -- sleep"),
    ("run --", "needs a command"),
    ("run --grace 5", "only for a command that follows"),
    ("run -c x.ini -- true", "not both"),
    ("run --grase 5 -- true", "grace"),
    ("run -c missing.ini", "missing.ini"),
])
def test_bad_usage_exits_2_and_says_why(lc, words, message):
    result = lc.cli("-s", "none.sock", *words.split(), code=2)
    assert message in result.stderr
    assert result.stdout == ""


def test_help_and_version(lc):
    assert re.fullmatch(r"lastcall \d+\.\d+\.\d+\n", lc.cli("--version").stdout)
    assert lc.cli(code=2).stderr == lc.cli("--help").stdout == lc.cli("help").stdout
    for name in command_table(lc):
        text = lc.cli("help", name).stdout
        assert text == lc.cli(name, "-h").stdout
        assert max(map(len, text.splitlines())) <= 80
    assert "--on-shutdown" in lc.cli("run", "--help").stdout


def test_the_wrapped_commands_options_are_its_own(lc):
    assert lc.cli("run", "--grace=3", "--", "echo", "--help", "-s").stdout == "--help -s\n"


def test_status_is_aligned_and_exits_3_unless_ready(lc):
    sup = lc.start(PAIR)
    sup.wait_ready("web")
    heading, *rows = sup.cli("status").stdout.splitlines()
    assert [row.split()[:2] for row in rows] == [
        ["cache", "ready"], ["web:0", "ready"], ["web:1", "ready"], ["spare", "stopped"]]
    assert {len(row) for row in rows} == {heading.index("  DETAIL")}
    assert sup.cli("status", "web:1", "cache", "web:1").stdout.count("ready") == 2
    assert "stopped" in sup.cli("status", "web", "spare", code=3).stdout
    assert json.loads(sup.cli("status", "spare", "--json", code=3).stdout) == {
        "pid": sup.pid,
        "services": [{"name": "spare", "instance": 0, "generation": 0, "state": "stopped",
                      "pid": None, "uptime": None, "restarts": 0, "last_exit": None,
                      "release": None}]}


def test_unknown_names_exit_4_and_change_nothing(lc):
    sup = lc.start(PAIR)
    sup.wait_ready("web")
    assert "did you mean 'cache'" in sup.cli("kill", "web", "cahce", code=4).stderr
    for name in ("web:2", "web:", "web:-1", "web:01", "", "x" * 5000, "a 'b\" $c"):
        sup.cli("kill", name, code=4)
    sup.cli("status", "web", "cache")


def test_status_says_why(lc):
    sup = lc.start("""
        [service db]
        command = puppet
        ready = notify
        [service web]
        command = puppet
        needs = db
        [service job]
        type = oneshot
        command = sh -c 'exit 7'
    """)
    assert "status 7" in sup.wait_state("job", "failed")["reason"]
    assert sup.instance("web")["waiting_for"] == "db"
    text = sup.cli("status").stdout
    assert "starts after db" in text and "status 7" in text


def test_status_while_stopping(lc):
    sup = lc.start(SLOW)
    lc.journal.wait("web start")
    sup.cli("terminate", "--no-wait", "cache")
    lc.journal.wait("web TERM")
    entry = sup.instance("web")
    assert entry["step"] == 4 and 0 < entry["time_left"] <= 50
    assert re.search(r"stops after web\n.*step 4 \(signal\), \S+ left", sup.cli("status").stdout)
    assert "web is stopping" in sup.cli("wait", "web", "--timeout", "0.05", code=3).stderr
    lc.write("gate", "")
    sup.cli("wait", "--all")
    sup.cli("wait", "web", "--timeout", "0")


def test_a_failed_start_shows_the_last_output_on_stderr(lc):
    sup = lc.start("""
        [service job]
        type = oneshot
        autostart = no
        command = sh -c 'echo ok; echo error 9 no disk; exit 1'
    """)
    result = sup.cli("start", "job", code=1)
    assert "error 9 no disk" in result.stderr and result.stdout == ""


def test_signal_reaches_each_process_once(lc):
    sup = lc.start(PAIR)
    lc.journal.wait("web start", 2)
    sup.cli("signal", "SIGUSR1", "web:0", "web", "web")
    assert "spare is not running" in sup.cli("signal", "HUP", "spare", code=1).stderr
    sup.cli("signal", "--all", "usr2")
    lc.journal.wait("web USR2", 2)
    assert lc.journal.count("web USR1") == 2


def test_output_that_cannot_be_written_is_an_error(lc):
    sup = lc.start(PAIR)
    with open("/dev/full", "w") as full:
        assert "No space" in sup.cli("status", stdout=full, code=1).stderr


def test_shutdown_returns_when_the_supervisor_has_gone(lc):
    sup = lc.start(PAIR)
    for _ in range(5):
        sup.cli("shutdown")
        assert sup.process.poll() == 0
        sup.start()


def test_shutdown_stops_what_a_dead_supervisor_left(lc):
    sup = lc.start(PAIR)
    pid = sup.wait_ready("web")["pid"]
    sup.crash()
    assert "one has died there" in sup.cli("status", code=5).stderr
    sup.cli("shutdown")
    assert not alive(pid)
    sup.cli("shutdown", code=5)


@pytest.mark.parametrize("env, coloured", [
    (XTERM, True), ({**XTERM, "NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)])
def test_colour_on_a_terminal(lc, env, coloured):
    sup = lc.start(PAIR)
    terminal = Terminal(lc, lc.lastcall, *sup.address, "status", env=env)
    assert terminal.wait_exit() == 0
    terminal.expect("spare")
    assert ("\033[" in terminal.screen()) == coloured


def test_progress_and_ctrl_c(lc):
    sup = lc.start(SLOW)
    lc.journal.wait("web start")
    terminal = Terminal(lc, lc.lastcall, *sup.address, "terminate", "cache", env=XTERM)
    terminal.expect("web is stopping: step 4")
    terminal.expect("left; cache")
    terminal.type("\x03")
    terminal.expect("the operation goes on")
    assert terminal.wait_exit() == -signal.SIGINT
    lc.write("gate", "")
    sup.cli("wait", "cache")


def test_progress_counts_connections(lc):
    port = lc.port()
    sup = lc.start(f"""
        [service web]
        command = http-server
        listen = 127.0.0.1:{port}
        grace = 100s
    """)
    sup.wait_ready("web")
    with socket.create_connection(("127.0.0.1", port)):
        terminal = Terminal(lc, lc.lastcall, *sup.address, "shutdown", env=XTERM)
        terminal.expect("1 connection,")
        assert sup.instance("web")["connections"] == 1
    terminal.expect("\r\033[Kshut down")
    assert terminal.wait_exit() == 0


def isolated(lc, script, read_only=""):
    """Runs a script that sees no derived socket but its own. Its folder is /mnt."""
    lc.write("a/lastcall.ini", "[service one]\ncommand = sleep 1000\n")
    lc.write("b/lastcall.ini", "[service two]\ncommand = sleep 1000\n")
    lc.write("bin/lastcall", lc.lastcall.read_bytes(), 0o755)
    return lc.run(*unshare("--net"), "sh", "-ec", f"""
        mount --bind . /mnt; cd /mnt; PATH=/mnt/bin:$PATH
        for folder in /run /tmp /dev/shm; do mount -t tmpfs tmpfs $folder; done
        for folder in {read_only}; do mount -o remount,bind,ro $folder; done
        up() {{ until lastcall "$@" status >/dev/null 2>&1; do kill -0 $!; sleep 0.02; done; }}
        {script}
    """, env={"ASAN_OPTIONS": "verify_asan_link_order=0",
              "UBSAN_OPTIONS": "print_stacktrace=1:halt_on_error=1"}).stdout


@needs_namespaces
def test_each_config_has_its_own_socket(lc):
    shown = isolated(lc, """
        lastcall status 2>&1 || echo "exit $?"
        lastcall run -c a/lastcall.ini >&2 & up
        lastcall status --names
        (cd b; exec lastcall run >&2) & up -c /mnt/b/lastcall.ini
        lastcall status 2>&1 || echo "exit $?"
        ln -s a other
        lastcall run -c other/lastcall.ini || echo "second run $?"
        echo 'not a config' > a/lastcall.ini
        (cd a; lastcall status --names; lastcall -c ../b/./lastcall.ini status --names)
        stat -c %a /run/lastcall
        lastcall -c other/lastcall.ini shutdown; lastcall shutdown; ls /run/lastcall
    """)
    assert re.fullmatch(r".*no supervisor.*\nexit 5\none\n.*several.*\n"
                        r"(  -s /run/lastcall/\w+\.sock .*/mnt/[ab]/lastcall.ini\)\n){2}exit 5\n"
                        r"second run 1\none\ntwo\n700\n", shown), shown


@needs_namespaces
@pytest.mark.parametrize("start", ["lastcall run -c current/lastcall.ini",
                                   "cd current; exec lastcall run"])
def test_the_socket_stays_when_a_current_link_is_switched(lc, start):
    assert isolated(lc, f"""
        ln -s a current
        ({start}) >&2 & up
        cd current; ln -sfn b /mnt/current
        lastcall status --names
        lastcall -c /mnt/current/lastcall.ini reload >&2
        cd /mnt/b; lastcall status --names; lastcall shutdown
    """) == "one\ntwo\n"


@needs_namespaces
@pytest.mark.parametrize("read_only, prepare, folder", [
    ("/run", "", "/tmp/lastcall-0/"),
    ("/run", "ln -s /mnt/b /tmp/lastcall-0", "/dev/shm/lastcall-0/"),
    ("/run", "mkdir -m 777 /tmp/lastcall-0", "/dev/shm/lastcall-0/"),
    ("/run /tmp /dev/shm", "", "@lastcall-0/"),
])
def test_the_socket_falls_back_to_a_safe_folder(lc, read_only, prepare, folder):
    assert folder in isolated(lc, f"""
        {prepare}
        lastcall run -c a/lastcall.ini >&2 & up
        cat /proc/net/unix; cd a; lastcall shutdown
    """, read_only)


@needs_root
@needs_namespaces
def test_a_derived_socket_of_another_user_is_not_trusted(lc):
    shown = isolated(lc, """
        cd a; nobody='setpriv --reuid=65534 --regid=65534 --clear-groups'
        lastcall run >&2 & up
        socket=$(ls /run/lastcall/*.sock); lastcall shutdown
        chmod 777 /run/lastcall
        $nobody lastcall run -s $socket >&2 & up -s $socket
        lastcall status 2>&1 || echo "exit $?"
        lastcall -s $socket shutdown
    """)
    assert "served by another user" in shown and "exit 5" in shown


def test_the_configs_socket_and_the_variable(lc):
    path = lc.dir / "made/for/it.sock"
    sup = lc.start(f"[supervisor]\nsocket = made/for/it.sock\n{PAIR}", socket=None)
    wait_for(path.exists)
    lc.cli("wait", "web", "--for", "ready")
    lc.cli("status", "web", "-c", "missing.ini", env={"LASTCALL_SOCKET": path})
    lc.cli("status", "-s", "other.sock", env={"LASTCALL_SOCKET": path}, code=5)
    sup.write_config("[supervisor]\nsocket = made/for/it.sock\n[service web]\nnonsense\n")
    lc.cli("shutdown")


def test_a_long_socket_path(lc):
    lc.start(PAIR, socket=lc.dir / ("d" * 100) / ("e" * 100) / "app.sock").wait_ready("web")
    assert "80 bytes" in lc.cli("run", "-s", "s" * 120, code=1).stderr


def test_the_manual_has_every_command_and_option(lc):
    page = (SOURCE / "man/lastcall.1.scd").read_text()
    section = page.split("# COMMANDS\n")[1].split("\n# ")[0]
    documented = {name: set(re.findall(r"--[a-z-]+", rest))
                  for name, rest in re.findall(r"^\*(\w+)\*(.*)", section, re.MULTILINE)}
    documented["stop"] = documented["terminate"]
    common = {"--config", "--socket", "--help"}
    assert documented == {name: options - common for name, options in command_table(lc).items()}
    assert all(f"*{option}*" in page for option in common)


def complete_bash(lc, line, env):
    return lc.run("bash", "-c", f"""
        . {COMPLETIONS}/lastcall.bash
        COMP_WORDS=({line}''); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _lastcall lastcall; echo "${{COMPREPLY[@]}}"
    """, env=env).stdout.split()


def complete_fish(lc, line, env):
    shown = lc.run("fish", "--no-config", "-c",
                   f"source {COMPLETIONS}/lastcall.fish; complete -C '{line}'", env=env).stdout
    return [row.split("\t")[0] for row in shown.splitlines()]


def complete_zsh(lc, line, env):
    """zsh completes only on a terminal. This compadd prints the matches that it is offered."""
    lc.write(".zshrc", f"""
        fpath=({COMPLETIONS} $fpath); autoload -U compinit; compinit -uD
        compadd() {{
            local -a found
            if (( ${{@[(I)-[ADO]]}} )); then builtin compadd "$@"; return; fi
            builtin compadd -O found "$@"; print -l -- $found >> offered; builtin compadd "$@"
        }}
        comppostfuncs=(finish); finish() {{ print FINISHED }}
        PS1='prompt> '
    """)
    offered = lc.write("offered", "")
    terminal = Terminal(lc, "zsh", "-di", env={**env, **XTERM, "ZDOTDIR": lc.dir})
    terminal.expect("prompt> ")
    terminal.type(line + "\t")
    terminal.expect("FINISHED")
    terminal.hang_up()
    terminal.wait_exit()
    return offered.read_text().split()


@pytest.mark.parametrize("complete", [
    complete_bash,
    pytest.param(complete_zsh, marks=needs_program("zsh")),
    pytest.param(complete_fish, marks=needs_program("fish")),
])
def test_completions_know_every_command_option_and_service(lc, complete):
    sup = lc.start(PAIR)
    (lc.dir / "bin").mkdir()
    os.symlink(lc.lastcall, lc.dir / "bin/lastcall")
    env = {"PATH": f"{lc.dir}/bin:{lc.env['PATH']}", "HOME": lc.dir, "LASTCALL_SOCKET": "none"}

    def offers(line):
        return set(complete(lc, f"lastcall {line}", env))

    table = command_table(lc)
    common = {"--config", "--socket", "--help", "--version"}
    assert offers("") == set(table)
    assert offers("run --") >= {"--config", "--grace", "--on-shutdown"}
    for name in table.keys() - {"run"}:
        assert offers(f"{name} --") - common == table[name] - common, name
    assert offers(f"-s {sup.socket} upgrade ") == {"cache", "web", "spare"}
    assert offers(f"signal -s {sup.socket} HUP w") == {"web"}
    assert offers("wait web --for ") == {"stopped", "ready"}
