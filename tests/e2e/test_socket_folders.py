"""A derived socket is in the runtime folder, and is found by clients that do not know of that."""
import pytest

from harness import needs_namespaces, needs_root, unshare

pytestmark = [needs_root, needs_namespaces]
NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"


def isolated(lc, script):
    """Runs a script in /mnt that sees no derived socket but its own. Returns its lines."""
    lc.write("app/lastcall.ini", "[service one]\ncommand = sleep 1000\n")
    lc.write("bin/lastcall", lc.lastcall.read_bytes(), 0o755)
    return lc.run(*unshare("--net"), "sh", "-ec", f"""
        mount --bind . /mnt; cd /mnt; PATH=/mnt/bin:$PATH
        for folder in /run /tmp /dev/shm; do mount -t tmpfs tmpfs $folder; done
        install -d -o 65534 -m 700 /run/unit /run/user/65534 /mnt/odd
        c='-c /mnt/app/lastcall.ini'
        up() {{ until lastcall $c status one >/dev/null 2>&1; do kill -0 $!; sleep 0.02; done; }}
        crash() {{ kill -9 $!; wait $! || true; }}
        where() {{ dirname $(find /run /tmp /mnt -name '*.sock.state'); }}
        copies() {{ grep -sx sleep /proc/[0-9]*/comm | wc -l; }}
        {script}
    """, env={"RUNTIME_DIRECTORY": None, "XDG_RUNTIME_DIR": None}).stdout.split()


@pytest.mark.parametrize("variables, folder", [
    ("RUNTIME_DIRECTORY=/run/unit:/run/other XDG_RUNTIME_DIR=/run/user/65534", "/run/unit"),
    ("XDG_RUNTIME_DIR=/run/user/65534", "/run/user/65534/lastcall"),
    ("RUNTIME_DIRECTORY=/mnt/odd", "/mnt/odd"),
    ("XDG_RUNTIME_DIR=/mnt/odd", "/mnt/odd/lastcall"),
    ("RUNTIME_DIRECTORY=/mnt/app XDG_RUNTIME_DIR=/run/user/0", "/tmp/lastcall-65534"),
])
def test_its_user_and_root_find_it(lc, variables, folder):
    assert isolated(lc, f"""
        {variables} {NOBODY} lastcall run $c >&2 & up
        where
        {NOBODY} lastcall $c status --names; {NOBODY} lastcall status --names
        lastcall status --names
        crash
        {NOBODY} lastcall run $c >&2 & up
        where; copies
        crash
        {NOBODY} lastcall $c shutdown >&2
        find /run /tmp /mnt -name '*.sock*'
    """) == [folder, "one", "one", "one", folder, "1"]


def test_a_private_tmp_does_not_start_services_twice(lc):
    assert isolated(lc, f"""
        unit() {{
            RUNTIME_DIRECTORY=/run/unit unshare --mount \
                sh -ec "mount -t tmpfs tmpfs /tmp; exec {NOBODY} lastcall run $c" >&2 &
            up
        }}
        unit; crash; unit; copies
        {NOBODY} lastcall shutdown
    """) == ["1"]


def test_state_stays_where_it_was_before_there_was_a_variable(lc):
    assert isolated(lc, f"""
        {NOBODY} lastcall run $c >&2 & up
        crash
        XDG_RUNTIME_DIR=/run/user/65534 {NOBODY} lastcall run $c >&2 & up
        where; copies; lastcall shutdown
    """) == ["/tmp/lastcall-65534", "1"]


def test_it_moves_when_the_session_ends(lc):
    assert isolated(lc, f"""
        XDG_RUNTIME_DIR=/run/user/65534 {NOBODY} lastcall run $c >&2 & up
        rm -r /run/user/65534; up
        crash
        {NOBODY} lastcall run $c >&2 & up
        where; copies; lastcall shutdown
    """) == ["/tmp/lastcall-65534", "1"]


def test_root_prefers_its_own(lc):
    assert isolated(lc, f"""
        {NOBODY} lastcall run $c >&2 & up
        lastcall run $c >&2 &
        until [ $(copies) = 2 ]; do kill -0 $!; sleep 0.02; done
        lastcall shutdown; wait $!
        {NOBODY} lastcall status --names; lastcall shutdown
    """) == ["one"]
