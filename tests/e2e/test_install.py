"""What a user installs and runs first: `meson install`, the .deb and the demo."""
import itertools
import os
import re
import shutil
import subprocess

import pytest

from harness import SANITIZED, SOURCE, KeepAliveLoad, needs_program, refuses, wait_for

pytestmark = [pytest.mark.skipif(SANITIZED, reason="these make builds of their own"),
              needs_program("git"), needs_program("gunicorn")]

BUILD_TIMEOUT_S = 900
INSTALLED = [
    "bin/lastcall", "libexec/lastcall/stop-post", "include/lastcall.h",
    "lib*/**/liblastcall.*", "lib*/**/pkgconfig/lastcall.pc", "lib/systemd/system/lastcall.service",
    "lib/systemd/user/lastcall.service", "share/doc/lastcall/examples/wrapper.service",
    "share/man/man1/lastcall.1*", "share/man/man1/lastcall-import.1*", "share/man/man3/lastcall.3*",
    "share/man/man5/lastcall.ini.5*", "share/man/man7/lastcall.7*",
    "share/bash-completion/completions/lastcall", "share/zsh/*/_lastcall",
    "share/fish/vendor_completions.d/lastcall.fish", "share/doc/lastcall/examples/lastcall.ini",
    "share/doc/lastcall/examples/deploy/lastcall.ini"]


@pytest.fixture
def clone(lc):
    """The last commit, in a folder whose name needs quoting."""
    if not (SOURCE / ".git").exists():
        pytest.skip("needs a git checkout")
    lc.run("git", "clone", "--quiet", SOURCE.as_uri(), "a clone")
    return lc.dir / "a clone"


def check_installed(lc, prefix):
    """Everything is there, and the README's example runs."""
    assert [pattern for pattern in INSTALLED if not list(prefix.glob(pattern))] == []
    lc.lastcall = prefix / "bin/lastcall"
    shutil.copy(prefix / "share/doc/lastcall/examples/cluster/app.py", lc.dir)
    example = re.search(r"```ini\n(.*?)```", (SOURCE / "README.md").read_text(), re.DOTALL)[1]
    port = lc.port()
    sup = lc.start(re.sub(r"(?m)^listen = .*", f"listen = 127.0.0.1:{port}", example))
    before = sup.wait_ready("web")["pid"]
    with KeepAliveLoad(port) as load:
        sup.cli("upgrade", "web")
        load.wait_more()
    assert load.failures == [] and sup.instance("web")["pid"] != before


def test_installed_under_a_prefix(lc, clone):
    prefix = lc.dir / "opt"
    lc.run("meson", "setup", "build", f"--prefix={prefix}", "--buildtype=plain",
           "-Db_lto=false", cwd=clone)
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
    for each in (unit, prefix / "lib/systemd/user/lastcall.service"):
        lc.run("systemd-analyze", "verify", "--recursive-errors=no", "--man=no", each)


@needs_program("dpkg-deb")
def test_unpacked_from_the_deb(lc, clone):
    lc.run(clone / "conf/debian/build", timeout=BUILD_TIMEOUT_S)
    [deb] = clone.glob("build/lastcall_*.deb")
    assert "libc6" in lc.run("dpkg-deb", "--field", deb, "Depends").stdout
    lc.run("dpkg-deb", "--raw-extract", deb, "root")
    shutil.rmtree(clone)
    root = lc.dir / "root"
    # Nothing starts or enables a unit.
    assert not re.search(r"\b(start|enable|preset)\b", (root / "DEBIAN/postinst").read_text())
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
    answers = [word for word, _ in itertools.groupby(re.findall(r"(\w+) \(from pid", shown))]
    assert answers[:2] == ["Hello", "Goodbye"] and answers[-2:] == ["Goodbye", "Hello"], shown
    assert "cannot read greeting.txt" in shown
    assert console.read_text().count("saved the count") == 2
    assert refuses(port)
