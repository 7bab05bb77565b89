"""One program, run bare, under tini and under the wrapper, must see the same each time."""
import os
import socket

import pytest

from harness import SOURCE, Terminal, needs_program

pytestmark = needs_program("tini")

# What may differ from a bare run, and the words that lastcall(1) has for it.
DELIBERATE = {
    "leads its group": "process group",
    "limit 10": "RLIMIT_LOCKS",
    "timer slack": "timer slack",
    **{f"$LASTCALL_{name}": "LASTCALL_"
       for name in ("SERVICE", "INSTANCE", "GENERATION", "GRACE", "MARK")},
}
SURROUNDINGS = {
    "plain": "",
    "descriptors": "exec 3<data 4>>log 9<>lock 63<data 64<data 200>>log; read -n2 <&3",
    "ignored signals": "trap '' HUP INT QUIT PIPE USR1 TSTP RTMIN",
    "limits": "ulimit -Sn 500; ulimit -Sc 0; ulimit -Ss 4096; umask 027; renice 5 $BASHPID >out",
    "variables": "export EMPTY= LINES='a b=c' LISTEN_ADDR=:80 PORT=1 PWD=/elsewhere; unset HOME",
    "passed sockets": "exec 3<&0 4<&0 </dev/null; export LISTEN_FDS=2",
    "named sockets": "exec 3<&0 </dev/null; export LISTEN_FDS=1 LISTEN_FDNAMES=web",
}


def three_ways(lc, setup, *options):
    """A script that runs the observer each way from one shell, so that all three inherit alike."""
    lc.write("data", "some text\n")
    # tini comes last, as it does not give the terminal back.
    ways = {"bare": "", "lastcall": f"{lc.lastcall} run {' '.join(options)} --",
            "tini": "tini -s --"}
    runs = [f"""
        ({setup or ':'}; export LISTEN_PID=$BASHPID; [ "$LISTEN_FDS" ] || unset LISTEN_PID
         exec {way} observer seen '' '$HOME' 'a  b' --grace é)
        mv seen {name}.seen
    """ for name, way in ways.items()]
    return ["bash", "-ec", "".join(runs)]


def differences(lc, name):
    def seen(way):
        lines = (lc.dir / f"{way}.seen").read_text().splitlines()
        return dict(line.split(":", 1) for line in lines)

    bare, other = seen("bare"), seen(name)
    assert len(bare) > 50
    return {key: (bare.get(key), other.get(key))
            for key in bare | other if bare.get(key) != other.get(key)}


def assert_transparent(lc, allowed=()):
    unexpected = {key: values for key, values in differences(lc, "lastcall").items()
                  if key not in DELIBERATE and key not in allowed}
    assert unexpected == {}
    # tini does not tell the command that passed sockets are its own, and resets two signals.
    assert set(differences(lc, "tini")) <= {"leads its group", "$LISTEN_PID", "SigIgn"}


@pytest.mark.parametrize("name", SURROUNDINGS)
def test_the_command_sees_what_it_would_with_no_wrapper(lc, name):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert lc.spawn(*three_ways(lc, SURROUNDINGS[name]), stdin=listener).wait() == 0
    assert_transparent(lc)


def test_blocked_signals_and_an_ignored_sigchld_are_passed_on(lc):
    before = "env --block-signal=USR2,TERM,RTMIN --ignore-signal=CHLD"
    for name, way in {"bare": [], "lastcall": [lc.lastcall, "run", "--"]}.items():
        lc.run(*before.split(), *way, "observer", "seen")
        os.rename(lc.dir / "seen", lc.dir / f"{name}.seen")
    assert not {"SigBlk", "SigIgn"} & set(differences(lc, "lastcall"))


def test_on_a_terminal(lc):
    assert Terminal(lc, *three_ways(lc, "")).wait_exit() == 0
    assert "in the foreground: 1" in (lc.dir / "lastcall.seen").read_text()
    assert_transparent(lc)


def test_the_wrappers_own_descriptors_stay_its_own(lc):
    script = three_ways(lc, SURROUNDINGS["descriptors"], "--log out", "--restart on-failure")
    assert lc.spawn(*script).wait() == 0
    assert_transparent(lc, allowed={"fd 1", "fd 2"})


def test_a_path_through_a_link_arrives_as_written(lc):
    (lc.dir / "v1").mkdir()
    (lc.dir / "current").symlink_to("v1")
    assert lc.cli("run", "--", "echo", "./current/app").stdout == "./current/app\n"


def test_the_manual_lists_each_difference():
    manual = (SOURCE / "man/lastcall.1.scd").read_text().replace("\\_", "_")
    assert [words for words in DELIBERATE.values() if words not in manual] == []
