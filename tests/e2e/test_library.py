"""liblastcall as a user has it: installed, and found through pkg-config."""
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess

import pytest

from harness import (BUILD, SANITIZED, SOURCE, TIMEOUT_S, needs_program, public_folder,
                     read_when_written)

pytestmark = needs_program("pkg-config")

CXX = """
    #include <iostream>
    #include <thread>
    #include <unistd.h>
    #include <lastcall.h>

    // Its destructor would abort.
    static std::thread worker([] { for (;;) pause(); });

    int main() {
        lastcall_on_shutdown([](uint64_t grace) { std::cout << "told " << grace; });
        std::cout << "waiting" << std::endl;
        for (lastcall_ready();;) pause();
    }
"""


class Installed:
    def __init__(self, folder):
        self.folder = folder
        subprocess.run(["meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--tags",
                        "runtime,devel", "--destdir", folder], check=True)
        self.pc, = folder.rglob("lastcall.pc")
        self.libdir = self.pc.parents[1]
        env = {**os.environ, "PKG_CONFIG_PATH": self.pc.parent, "PKG_CONFIG_SYSROOT_DIR": folder}
        self.flags = shlex.split(subprocess.check_output(
            ["pkg-config", "--cflags", "--libs", "lastcall"], env=env, text=True))
        self.flags += ["-pthread", f"-Wl,-rpath,{self.libdir}"]
        self.flags += ["-fsanitize=address,undefined"] if SANITIZED else []

    def compile(self, source, *options):
        compiler = "c++" if source.suffix == ".cc" else "cc"
        return subprocess.run([compiler, *options, "-o", self.folder / source.stem, source,
                               *self.flags], capture_output=True, text=True)

    def program(self, source):
        if not (self.folder / source.stem).exists():
            result = self.compile(source, "-Wall", "-Wextra", "-Wpedantic", "-Werror")
            assert result.returncode == 0, result.stderr
        return self.folder / source.stem


@pytest.fixture(scope="module")
def installed():
    folder = public_folder()
    yield Installed(folder)
    shutil.rmtree(folder)


@pytest.fixture
def user(installed):
    return installed.program(SOURCE / "tests/programs/library-user.c")


def waiting(lc, *argv, env=None):
    """The process, and the lines it printed before it began to wait."""
    process = lc.spawn(*argv, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    lines = []
    while (line := process.stdout.readline()) != "waiting\n":
        assert line, lines
        lines.append(line)
    return process, lines


def ending(process):
    return process.wait(TIMEOUT_S), process.stdout.read()


def told(process, number=signal.SIGTERM):
    process.send_signal(number)
    code, output = ending(process)
    assert code == 0
    return int(re.fullmatch(r"told (\d+)", output)[1])


def about(seconds):
    """A busy machine may use some of the grace before the function is called."""
    return range(max(seconds - 1, 0), seconds + 1)


@pytest.mark.parametrize("stop, grace", [("terminate web", 20), ("terminate web --grace 3", 3),
                                         ("SIGTERM", 20)])
@pytest.mark.parametrize("stop_signal", ["TERM", "USR2"])
def test_the_counter_is_saved_and_carries_on(lc, installed, stop, grace, stop_signal):
    saved = lc.write("count.txt", "41\n")
    sup = lc.start(f"""
        [service web]
        command = {installed.program(SOURCE / "conf/counter.c")}
        ready = notify
        grace = 20s
        stop_signal = {stop_signal}
    """)
    sup.wait_ready("web")
    if stop == "SIGTERM":
        sup.signal(signal.SIGTERM)
        assert sup.wait_exit() == 0
    else:
        sup.cli(*stop.split())
        assert sup.instance("web")["last_exit"]["code"] == 0
    sup.wait_output(" s left")
    count, left = map(int, re.search(r"saved (\d+) with (\d+) s left", sup.output()).groups())
    assert count >= 41 and read_when_written(saved) == str(count) and left in about(grace)
    if stop == "SIGTERM":
        sup.start()
    else:
        sup.cli("start", "web")
    sup.wait_output(f"counting from {count}\n", 2 if count == 41 else 1)


def test_a_function_that_overruns_is_killed_at_the_deadline(lc, user):
    sup = lc.start(f"[service web]\ncommand = {user} overrun\nready = notify\ngrace = 1s")
    sup.wait_ready("web")
    sup.cli("terminate", "web", code=124)
    sup.wait_output("saving")
    assert sup.instance("web")["last_exit"]["killed"]


@pytest.mark.parametrize("grace, seconds", [(None, 10), ("25", 25), ("7.5", 7), ("0", 0),
                                            ("soon", 10), ("-1", 10)])
def test_after_a_plain_kill_the_grace_comes_from_the_environment(lc, user, grace, seconds):
    assert told(waiting(lc, user, env={"LASTCALL_GRACE": grace})[0]) in about(seconds)


@pytest.mark.parametrize("number", [signal.SIGQUIT, signal.SIGTERM])
def test_the_stop_signal_is_caught_as_well_as_term(lc, user, number):
    process, _ = waiting(lc, user, env={"LASTCALL_STOP_SIGNAL": int(signal.SIGQUIT)})
    assert told(process, number) in about(10)


@pytest.mark.parametrize("scene", ["threads", "blocked"])
def test_earlier_threads_and_their_masks_do_not_matter(lc, user, scene):
    assert told(waiting(lc, user, scene)[0]) in about(10)


def test_it_runs_once(lc, user):
    process, _ = waiting(lc, user, "slow")
    process.terminate()
    assert process.stdout.readline() == "saving\n"
    process.terminate()
    process.stdin.close()
    assert ending(process) in [(0, f"told {left}") for left in about(10)]


def test_a_return_from_main_waits_for_the_function(lc, user):
    assert ending(waiting(lc, user, "return")[0]) in [(0, f"told {left}") for left in about(10)]


def test_children_still_die_of_term(lc, user):
    process, lines = waiting(lc, user, "children")
    assert lines == ["child ended by signal 15\n"] * 2
    assert told(process) in about(10)


@pytest.mark.parametrize("prefix", ["", "@"])
def test_readiness_goes_to_a_path_or_an_abstract_name(lc, user, prefix):
    name = f"{prefix}{lc.dir}/notify"
    assert lc.run(user, env={"NOTIFY_SOCKET": name}, code=1).stdout == \
        ("Connection refused\n" if prefix else "No such file or directory\n")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify:
        notify.bind(name.replace("@", "\0"))
        waiting(lc, user, env={"NOTIFY_SOCKET": name})
        assert notify.recv(100, socket.MSG_DONTWAIT) == b"READY=1"


@needs_program("c++")
def test_it_works_from_cxx(lc, installed):
    assert told(waiting(lc, installed.program(lc.write("lambda.cc", CXX)))[0]) in about(10)


@pytest.mark.parametrize("suffix", ["c", pytest.param("cc", marks=needs_program("c++"))])
def test_only_a_function_of_one_uint64_compiles(lc, installed, suffix):
    def compiles(declaration):
        source = lc.write(f"signature.{suffix}", f"""
            #include <lastcall.h>
            {declaration};
            int main(void) {{ return lastcall_on_shutdown(f) + lastcall_on_shutdown(&f); }}
        """)
        return installed.compile(source, "-fsyntax-only").returncode == 0

    right = "void f(uint64_t)"
    wrong = ["void f(void)", "void f()", "void f(int)", "void f(int64_t)", "int f(uint64_t)",
             "void f(double)", "void f(uint64_t, void *)", "void f(uint64_t, ...)"]
    assert list(filter(compiles, [right, *wrong])) == [right]


def test_the_library_is_versioned_and_exports_only_its_interface(lc, installed):
    symbols = lc.run("nm", "-D", "--defined-only", installed.libdir / "liblastcall.so.0").stdout
    assert re.findall(r" [B-Z] (\S+)", symbols) == ["lastcall_on_shutdown@@LASTCALL_0",
                                                    "lastcall_ready@@LASTCALL_0"]
