"""Imported configs, held against supervisord itself: how it reads a file, and what it runs.

$LASTCALL_SAMPLES may name a folder of real files, in supervisord/, systemd/ and procfile/.
"""
import collections
import json
import os
import random
import re
import shlex
import signal
from pathlib import Path
from unittest import mock

import pytest

from harness import http_get, needs_program, read_when_written, refuses, scale, wait_for
from harness.processes import argv_of

SAMPLES = os.environ.get("LASTCALL_SAMPLES", "")
# What a variable must hold, by the key that it is used in.
TYPED = {"autostart": "true", "numprocs": "2", "stopsignal": "INT", "user": "nobody",
         "maxbytes": "1MB", "backups": "3", "logfile": "/var/log/x"}


def samples(pattern):
    paths = sorted(Path(SAMPLES).resolve().glob(pattern)) if SAMPLES else []
    absent = pytest.param(None, marks=pytest.mark.skip(reason="no samples in $LASTCALL_SAMPLES"))
    return [pytest.param(path, id=path.name) for path in paths] or [absent]


def variables_for(text):
    values = {name: f"value-of-{name}" for name in re.findall(r"%\(ENV_(\w+)\)", text)}
    for key, name in re.findall(r"(?m)^(?:\w+_)?([a-z]+) *= *%\(ENV_(\w+)\)", text):
        values[name] = TYPED.get(key, values[name])
    return values


def imported_services(lc, path, env):
    config = lc.write("imported.ini", lc.cli("import", path, env=env).stdout.encode())
    report = lc.cli("check", "-c", config, "--json", "--show-env", env=env).stdout
    return {service["name"]: service for service in json.loads(report)["services"]}


def read_by_supervisor(lc, path, env):
    """Each program's first process, by its section's name. Users and folders need not exist."""
    options = pytest.importorskip("supervisor.options")
    # Placeholders such as %HOME% are for a template tool, and supervisord rejects them.
    text = re.sub(r"%([A-Z]+)%", r"%%\1%%", path.read_text()).replace("%(here)s", str(path.parent))
    copy = lc.write("copy.conf", f"[supervisord]\n{text}".encode())
    programs = {}

    class Options(options.ServerOptions):
        def processes_from_section(self, parser, section, *rest):
            processes = super().processes_from_section(parser, section, *rest)
            if section.startswith("program:"):
                programs[section.removeprefix("program:")] = processes
            return processes

        def server_configs_from_parser(self, parser):
            return []

    with mock.patch.dict(os.environ, env), mock.patch.multiple(
            options, name_to_uid=str, existing_directory=str, existing_dirpath=str,
            logfile_name=str):
        reader = Options()
        reader.here = str(path.parent)
        return programs, reader.read_config(str(copy))


def assert_reads_as_supervisor_does(lc, path):
    env = variables_for(path.read_text())
    programs, daemon = read_by_supervisor(lc, path, env)
    services = imported_services(lc, path, env)
    assert list(services) and sorted(services) == sorted(programs)
    for name, (process, *others) in programs.items():
        service = services[name]
        folder = process.directory or (not daemon.nodaemon and daemon.directory) or ""
        assert service["argv"] == shlex.split(process.command)
        assert service["user"] == process.uid
        assert Path(service["directory"]) == lc.dir / folder
        assert service["stop_signal"] == signal.Signals(process.stopsignal).name[3:]
        assert service["grace"] == process.stopwaitsecs
        assert (service["instances"], service["autostart"]) == (1 + len(others), process.autostart)
        assert process.environment.items() <= service["env"].items()
        added = dict(service["env"].items() - lc.environment(env).items()
                     - process.environment.items())
        assert not [key for key in added if not re.match("LASTCALL_|(HOME|USER|LOGNAME)$", key)]


@pytest.mark.parametrize("path", samples("*/*"))
def test_sample_imports_and_passes_check(lc, path):
    assert imported_services(lc, path, variables_for(path.read_text()))


@pytest.mark.parametrize("path", samples("supervisord/*"))
def test_sample_reads_as_supervisor_does(lc, path):
    assert_reads_as_supervisor_does(lc, path)


def test_random_commands_and_variables_read_as_supervisor_does(lc):
    chance = random.Random(1)
    pieces = [*"ab$\\'\"`;#|&<>(){}*~=,:é \t", "%%", "$$", "${A}", "%(ENV_A)s", "%(program_name)s"]

    def junk():
        return "".join(chance.choices(pieces, k=chance.randrange(12)))

    sections = []
    while len(sections) < scale(300, 3000):
        command, value = "run " + junk(), junk().replace('"', "")
        if re.search(r"\s[;#]", f"{command}\0{value}") or "\\%(" in command:
            continue
        try:
            shlex.split(command.strip())
        except ValueError:
            continue
        sections.append(f'[program:p{len(sections)}]\ncommand={command}\nenvironment=V="{value}"\n')
    assert_reads_as_supervisor_does(lc, lc.write("random.conf", "".join(sections).encode()))


@needs_program("supervisord")
@needs_program("nginx")
def test_runs_the_same_processes_with_the_same_output(lc):
    port = lc.port()
    temporary = "".join(f"{kind}_temp_path tmp;"
                        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    lc.write("nginx.conf", f"""
        pid nginx.pid;
        events {{}}
        http {{
            {temporary}
            access_log off;
            server {{ listen 127.0.0.1:{port}; return 200 "site"; }}
        }}
    """)
    lc.script("worker", """
        trap 'echo "stopped by INT"; exit 0' INT
        echo "worker $1 $2 of $QUEUE in $PWD"
        while :; do sleep 0.1; done
    """)
    source = lc.write("supervisord.conf", """
        [supervisord]
        nodaemon=true
        silent=true
        logfile=/dev/null
        logfile_maxbytes=0

        [program:setup]
        command=sh -c 'echo "set up $0"; echo "to stderr" >&2' 100%%
        autorestart=false
        startsecs=0
        priority=1
        stdout_logfile=/dev/stdout
        stdout_logfile_maxbytes=0
        stderr_logfile=/dev/stderr
        stderr_logfile_maxbytes=0

        [program:nginx]
        command=nginx -p %(here)s -c nginx.conf -e stderr -g "daemon off;"
        stopsignal=QUIT
        stdout_logfile=none
        redirect_stderr=true

        [program:worker]
        command=%(here)s/worker %(process_num)02d $HOME
        process_name=%(program_name)s_%(process_num)02d
        numprocs=3
        directory=/tmp
        environment=QUEUE="%(ENV_QUEUE)s, low"
        stopsignal=INT
        redirect_stderr=true
        stdout_logfile=%(here)s/worker.log
    """)
    config = lc.write("imported.ini", lc.cli("import", source).stdout.encode())

    def observe(*argv):
        log, out, err = (lc.dir / name for name in ("worker.log", "out", "err"))
        for path in log, out, err:
            path.unlink(missing_ok=True)
        with open(out, "a") as stdout, open(err, "a") as stderr:
            process = lc.spawn(*argv, env={"QUEUE": "high"}, stdout=stdout, stderr=stderr)
        read_when_written(log, 3)
        read_when_written(out, 1)
        wait_for(lambda: not refuses(port) and "to stderr\n" in err.read_text(), "nginx and setup")
        page = http_get(port)
        # A worker that has forked for `sleep` and not yet run it shows twice.
        running = {tuple(argv_of(pid)) for word in ("nginx:", "/worker ")
                   for pid in lc.processes(word)}
        process.terminate()
        assert process.wait(30) == 0
        return running, page, out.read_text(), collections.Counter(log.read_text().splitlines())

    original = observe("supervisord", "-c", source)
    assert len(original[0]) == 5 and original[3]["stopped by INT"] == 3
    assert observe(lc.lastcall, "-s", lc.dir / "sock", "run", "-c", config) == original
