"""What a user installs and runs first: `meson install`, the .deb and the demo."""
import os
import shutil
import subprocess

import pytest

from harness import SANITIZED, SOURCE, KeepAliveLoad, needs_program, refuses, wait_for

pytestmark = [pytest.mark.skipif(SANITIZED, reason="these make builds of their own"),
              needs_program("git")]

BUILD_TIMEOUT_S = 900
INSTALLED = [
    "bin/lastcall", "libexec/lastcall/lastcall-relay", "include/lastcall.h",
    "lib*/**/liblastcall.*", "lib*/**/pkgconfig/lastcall.pc", "lib/systemd/system/lastcall.service",
    "share/man/man1/lastcall.1*", "share/man/man1/lastcall-import.1*", "share/man/man3/lastcall.3*",
    "share/man/man5/lastcall.ini.5*", "share/man/man7/lastcall.7*",
    "share/bash-completion/completions/lastcall", "share/zsh/*/_lastcall",
    "share/fish/vendor_completions.d/lastcall.fish", "share/doc/lastcall/examples/lastcall.ini"]


@pytest.fixture
def clone(lc):
    """The last commit, in a folder whose name needs quoting."""
    if not (SOURCE / ".git").exists():
        pytest.skip("needs a git checkout")
    lc.run("git", "clone", "--quiet", SOURCE.as_uri(), "a clone")
    return lc.dir / "a clone"


def check_installed(lc, prefix):
    assert [pattern for pattern in INSTALLED if not list(prefix.glob(pattern))] == []
    lc.lastcall = prefix / "bin/lastcall"
    port = lc.port()
    sup = lc.start(f"""
        [service web]
        command = http-server
        listen = 127.0.0.1:{port}
        handoff = http
    """)
    sup.wait_ready("web")
    assert [os.readlink(f"/proc/{pid}/exe") for pid in lc.processes("lastcall-relay")] == \
        [str(prefix / "libexec/lastcall/lastcall-relay")]
    with KeepAliveLoad(port) as load:
        sup.cli("upgrade", "web")
        load.wait_more()
    assert load.failures == [] and len(load.bodies) == 2


def test_installed_under_a_prefix(lc, clone):
    prefix = lc.dir / "opt"
    lc.run("meson", "setup", "build", f"--prefix={prefix}", cwd=clone)
    lc.run("meson", "install", "-C", "build", cwd=clone, env={"DESTDIR": lc.dir / "staged"},
           timeout=BUILD_TIMEOUT_S)
    assert not prefix.exists()
    (lc.dir / "staged" / prefix.relative_to("/")).rename(prefix)
    assert [path for path in (lc.dir / "staged").rglob("*") if not path.is_dir()] == []
    shutil.rmtree(clone)
    check_installed(lc, prefix)

    unit = prefix / "lib/systemd/system/lastcall.service"
    assert {f"ExecStart={prefix}/bin/lastcall run -c /etc/lastcall/lastcall.ini",
            "KillMode=process", "RuntimeDirectoryPreserve=yes"} <= set(unit.read_text().split("\n"))
    if os.geteuid() != 0 and not os.path.isdir("/run/systemd"):
        pytest.skip("systemd-analyze needs root to make /run/systemd")
    lc.run("systemd-analyze", "verify", "--recursive-errors=no", "--man=no", unit)


@needs_program("dpkg-deb")
def test_unpacked_from_the_deb(lc, clone):
    lc.run(clone / "conf/debian/build", timeout=BUILD_TIMEOUT_S)
    [deb] = clone.glob("build/lastcall_*.deb")
    assert "libc6" in lc.run("dpkg-deb", "--field", deb, "Depends").stdout
    lc.run("dpkg-deb", "--raw-extract", deb, "root")
    shutil.rmtree(clone)
    root = lc.dir / "root"
    # Neither a script nor a link that could start or enable anything.
    assert {path.name for path in (root / "DEBIAN").iterdir()} == {"control", "triggers"}
    assert list(root.rglob("*.wants")) == []
    check_installed(lc, root / "usr")


@needs_program("curl")
def test_the_demos_suggestions_work_as_pasted(lc, clone):
    port = lc.port()
    console = lc.dir / "console"
    # Keeps the socket that lastcall picks out of the machine's own folders.
    env = {"LASTCALL_SOCKET": lc.dir / "demo.sock"}
    with open(console, "w") as file:
        demo = lc.spawn(clone / "conf/demo/run", env={**env, "DEMO_PORT": port}, stdout=file,
                        stderr=file)
    wait_for(lambda: demo.poll() is not None or "jobs done" in console.read_text(), "the demo",
             BUILD_TIMEOUT_S)
    assert demo.poll() is None, console.read_text()
    pasted = "".join(line for line in console.open() if line.startswith("    "))
    shown = lc.run("bash", "-c", pasted, env=env, stderr=subprocess.STDOUT).stdout
    assert demo.wait(BUILD_TIMEOUT_S) == 0
    assert (shown.count("Hello (from"), shown.count("Goodbye (from")) == (2, 2), shown
    assert "cannot read greeting.txt" in shown
    assert console.read_text().count("saved the count") == 2
    assert refuses(port)
