"""The static file: alone in an empty root, and on the C libraries and CPUs of other systems."""
import os
import platform
import shutil
import signal
import subprocess

import pytest

from harness import BUILD, SANITIZED, SOURCE, RequestLoad, needs_namespaces, needs_root, scale
from harness.build import introspect

pytestmark = pytest.mark.skipif(SANITIZED, reason="these make builds of their own")

MUSL = f"/usr/include/{platform.machine()}-linux-musl"
[COMPILER] = {tuple(part["compiler"]) for target in introspect("targets")
              for part in target["target_sources"] if part.get("language") == "c"}


@pytest.fixture
def root(lc):
    """A folder that holds the static file and nothing else."""
    subprocess.run(["flock", BUILD, SOURCE / "conf/static/build"], check=True)
    (lc.dir / "root").mkdir()
    shutil.copy(SOURCE / "build/static/lastcall", lc.dir / "root")
    return lc.dir / "root"


@needs_root
@needs_namespaces
def test_alone_as_pid_1_it_upgrades_a_port_server_with_no_loss(lc, root):
    lc.run(*COMPILER, "-std=c23", "-D_GNU_SOURCE", "-static", "-o", root / "server",
           SOURCE / "tests/programs/http-server.c")
    port = lc.port()
    lc.write("root/lastcall.ini", f"""
        [service web]
        command = /server $PORT
        listen = 127.0.0.1:{port}
        soak = 0
    """)
    lc.lastcall = root / "lastcall"
    mount = "mkdir root/proc; mount --bind /proc root/proc;"
    sup = lc.launch(pid1=True, socket=None, binary="/lastcall",
                    prefix=["sh", "-ec", mount + 'exec chroot root "$@"', "sh"])
    sup.wait_output("ready: ")

    def inside(*words):
        lc.run("nsenter", f"--target={sup.pid}", "--pid", "--mount", "--root", "--wd", "/lastcall",
               *words)

    with RequestLoad(port) as load:
        for _ in range(scale(3, 50)):
            inside("upgrade", "web")
            load.wait_more()
    assert load.failures == [] and len(load.bodies) > 3
    sup.signal(signal.SIGTERM)
    assert sup.wait_exit() == 0


@needs_root
def test_it_reads_users_from_etc_passwd_whatever_nsswitch_says(lc, root):
    lc.write("root/etc/nsswitch.conf", "passwd: compat sss\ngroup: compat sss\n")
    lc.write("root/etc/passwd", "app:x:1234:1234::/home:/bin/sh\n")
    lc.write("root/etc/group", "app:x:1234:\nextra:x:77:app\n")
    shutil.copy(shutil.which("busybox"), root)
    wrapper = ["chroot", root, "/lastcall", "run", "--user"]
    shown = lc.run(*wrapper, "app", "--", "/busybox", "id").stdout
    assert "uid=1234" in shown and "77" in shown
    refused = lc.run(*wrapper, "from-ldap", "--", "/busybox", "id", code=None)
    assert refused.returncode != 0 and "NSS" in refused.stderr


def compile_product(lc, *options):
    [flags] = [part["parameters"] for target in introspect("targets")
               if (target["name"], target["type"]) == ("lastcall", "executable")
               for part in target["target_sources"] if part.get("language") == "c"]
    sources = [*SOURCE.glob("lib/*/*.c"), *SOURCE.glob("cmd/lastcall/*.c")]
    lc.run(*COMPILER, *flags, "-fsyntax-only", *options, *sources, cwd=BUILD, timeout=300)


@pytest.mark.skipif(not os.path.isdir(MUSL), reason="needs musl-dev")
def test_the_source_compiles_against_musls_headers(lc):
    (lc.dir / "include").mkdir()
    for name in ("linux", "asm-generic", f"{platform.machine()}-linux-gnu/asm", "ev.h", "ini.h"):
        (lc.dir / "include" / os.path.basename(name)).symlink_to(f"/usr/include/{name}")
    own = lc.run(*COMPILER, "-print-file-name=include").stdout.strip()
    compile_product(lc, "-nostdinc", "-isystem", MUSL, "-isystem", own,
                    "-isystem", lc.dir / "include", "-include", SOURCE / "lib/base/musl.h")


@pytest.mark.skipif(not os.path.exists("/usr/lib32/libc.a"), reason="needs libc6-dev-i386")
def test_the_source_compiles_for_32_bits(lc):
    compile_product(lc, "-m32", "-isystem", "/usr/include/x86_64-linux-gnu")
