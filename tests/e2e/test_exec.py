"""`exec`: a command with a service's settings, in the caller's place."""
import signal

import pytest

from harness import Terminal, needs_root

CONFIG = """
    [service web]
    command = idle
    directory = app
    env_file = secrets
    env = GREETING=hello $NAME
    env = PATH=bin:$PATH
    limit = nofile 123
    umask = 027
    nice = 3
"""


@pytest.fixture
def app(lc):
    lc.write("secrets", 'NAME="it\'s\nme"\n')
    lc.script("app/bin/show", 'echo "$GREETING|$PWD|$(ulimit -n)|$(umask)|$(nice)|$CALLERS|$*"')


def test_it_has_the_services_settings_and_not_the_callers(lc, app):
    sup = lc.start(CONFIG)
    for _ in ("running", "stopped"):
        shown = sup.cli("exec", "web", "--", "show", "--help", "$HOME", "a\nb",
                        env={"CALLERS": "own"}).stdout
        assert shown == f"hello it's\nme|{lc.dir}/app|123|0027|3||--help $HOME a\nb\n"
        sup.cli("terminate", "web")


def test_input_and_status_are_the_commands(lc, app):
    sup = lc.start(CONFIG)
    assert sup.cli("exec", "web", "--", "cat", input="piped").stdout == "piped"
    sup.cli("exec", "web", "--", "sh", "-c", "exit 42", code=42)
    sup.cli("exec", "web", "--", "sh", "-c", "kill $$", code=-signal.SIGTERM)
    assert "cannot run nothing" in sup.cli("exec", "web", "--", "nothing", code=127).stderr
    sup.cli("exec", "web", "--", lc.dir / "secrets", code=126)
    assert "web" in sup.cli("exec", "wbe", "--", "true", code=4).stderr
    sup.cli("exec", "web", code=2)


def test_it_is_on_the_callers_terminal(lc, app):
    sup = lc.start(CONFIG, env={"TERM": None})
    terminal = Terminal(lc, lc.lastcall, *sup.address, "exec", "web", "--", "sh", "-c",
                        'read -r line </dev/tty; echo "$line on $TERM"; exec sleep 600',
                        env={"TERM": "vt100"})
    terminal.type("typed\n")
    terminal.expect("typed on vt100")
    terminal.type("\x03")
    assert terminal.wait_exit() == -signal.SIGINT


def test_it_uses_the_release_that_runs_and_not_where_the_link_leads(lc):
    for release in ("one", "two"):
        lc.write(f"{release}/name", release)
    (lc.dir / "current").symlink_to("one")
    sup = lc.start("[service web]\ncommand = idle\ndirectory = current\n")
    sup.wait_ready("web")
    lc.run("ln", "-sfn", "two", "current")
    assert sup.cli("exec", "web", "--", "cat", "name").stdout == "one"
    sup.cli("upgrade", "web")
    assert sup.cli("exec", "web", "--", "cat", "name").stdout == "two"


def test_variables_that_an_instance_is_given_may_be_named(lc):
    sup = lc.start(f"""
        [service web]
        command = http-server
        listen = 127.0.0.1:{lc.port()}
        handoff = http
        instances = 2
        env = ID=$LASTCALL_INSTANCE-$LASTCALL_GENERATION-$PORT
    """)
    sup.wait_ready("web")
    assert sup.cli("exec", "web:1", "--", "printenv", "ID").stdout.startswith("1-1-")


@needs_root
def test_it_runs_as_the_services_user_and_socket_group_may_not(lc):
    sup = lc.start("""
        [supervisor]
        socket_group = daemon
        [service web]
        command = idle
        user = nobody
        env = SECRET=hunter2
    """)
    assert sup.cli("exec", "web", "--", "id").stdout == lc.run("id", user="nobody").stdout
    sup.cli("status", user="daemon")
    refused = sup.cli("exec", "web", "--", "env", user="daemon", code=5)
    assert "only root and the supervisor's user" in refused.stderr
    assert "hunter2" not in refused.stdout + refused.stderr


@needs_root
def test_root_lends_another_users_supervisor_no_privilege(lc):
    sup = lc.start("""
        [service plain]
        command = idle
        oom_score_adj = 500
        [service greedy]
        command = idle
        user = root
        autostart = no
    """, user="nobody")
    as_nobody = lc.run("id", user="nobody").stdout
    assert sup.cli("exec", "plain", "--", "id", user=None).stdout == as_nobody
    assert sup.cli("exec", "greedy", "--", "id", user=None, code=1).stdout == ""
