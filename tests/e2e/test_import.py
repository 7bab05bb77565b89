"""`lastcall import`: each format's rules, on files of our own."""
import json
import os
import re
import signal
import socket

import pytest

from harness import read_when_written, wait_for


class Imported:
    """A source file, and what `import` and `check` make of it."""

    def __init__(self, lc, name, text, env=None):
        result = lc.cli("import", lc.write(name, text), env=env)
        self.lc, self.text, self.notes = lc, result.stdout, result.stderr
        self.lines = self.text.splitlines()

    def services(self, **env):
        path = self.lc.write("checked.ini", self.text.encode())
        report = self.lc.cli("check", "-c", path, "--json", "--show-env", env=env).stdout
        return {service["name"]: service for service in json.loads(report)["services"]}

    def keys(self, name):
        """A service's keys, with those of [defaults]. Of a repeated key, the last."""
        sections = {"[defaults]": {}}
        for line in self.lines:
            if line.startswith("["):
                keys = sections[line] = {}
            elif line and not line.startswith("#"):
                keys.update([line.split(" = ", 1)])
        return {**sections["[defaults]"], **sections[f"[service {name}]"]}

    def start(self, **options):
        return self.lc.start(self.text.encode(), **options)


def program(lc, keys, **options):
    return Imported(lc, "supervisord.conf", "[program:app]\n" + keys, **options)


def unit(lc, keys, name="app.service"):
    return Imported(lc, name, "[Service]\n" + keys)


@pytest.fixture
def show(lc):
    """A program that adds its words to the file `shown`, as one line."""
    return lc.script("show", f"echo \"$(printf '<%s>' \"$@\" | tr '\\n' '~')\" >> {lc.dir}/shown")


def shown(lc, lines=1):
    return read_when_written(lc.dir / "shown", lines).splitlines()


@pytest.mark.parametrize("command, argv", [
    ("""a 'b c' "d 'e'" f\\ g "" """, ["a", "b c", "d 'e'", "f g", ""]),
    ("""a $HOME ${X} "$$" `b` > c|d &""", ["a", "$HOME", "${X}", "$$", "`b`", ">", "c|d", "&"]),
    ("a b;c d#e ; comment", ["a", "b;c", "d#e"]),
    (r'a "\$ \" \\ \n"', ["a", r'\$ " \ \n']),
    ("a\n  b ; one\n\n; two\n\tc", ["a", "b", "c"]),
    ("a 100%% %(program_name)s %(group_name)s %(process_num)02d",
     ["a", "100%", "app", "app", "00"]),
    ("a %(ENV_X)s -%(ENV_X)s'$'", ["a", "x", "y", "-x", "y$"]),
    ("""a '%(ENV_X)s' "it's $1 %(ENV_X)s" """, ["a", "x y", "it's $1 x y"]),
])
def test_supervisord_words_arrive_unchanged(lc, command, argv):
    assert program(lc, f"command={command}\n").services(X="x y")["app"]["argv"] == argv


def test_supervisord_defaults_are_kept_and_nothing_else_is_written(lc):
    result = Imported(lc, "supervisord.conf", """
        [supervisord]
        nodaemon=true
        [supervisorctl]
        serverurl=unix:///run/s.sock
        [rpcinterface:supervisor]
        supervisor.rpcinterface_factory=x
        ; The site.
        [program:web]
        command=web
        autostart=true
        stopsignal=TERM
        stdout_logfile=/dev/stdout
        stdout_logfile_maxbytes=0
        [program:jobs]
        COMMAND: jobs
        autorestart=true
        stopwaitsecs=90 ; long jobs
    """)
    assert result.notes == ""
    assert result.lines[0] == "# Unlike supervisord, lastcall:"
    assert result.lines[result.lines.index("[defaults]"):] == [
        "[defaults]", "restart_limit = 4", "restart_delay = 1s", "stdin = open",
        "ignore_signals = PIPE XFSZ", "",
        "# The site.", "[service web]", "command = web", "log_format = plain",
        "restart = on-failure", "",
        "[service jobs]", "command = jobs", "# long jobs", "grace = 1m30s"]


@pytest.mark.parametrize("keys, wanted", [
    ("autorestart=false", {"restart": "never", "restart_limit": None}),
    ("startretries=0\nexitcodes=0,2", {"restart_limit": "1", "success_codes": "0 2"}),
    ("startsecs=0", {"restart_limit": None, "ready": None}),
    ("stopasgroup=true", {"stop_group": "yes"}),
    ("stdout_logfile=/l/o", {"log_mode": "644"}),
    ("startsecs=5", {"ready": "delay 5s"}),
    ("numprocs=0", {"autostart": "no", "instances": None}),
    ("stdout_logfile=none\nredirect_stderr=true", {"log": "none", "log_stderr": None}),
    ("stdout_logfile=/l/o\nstdout_logfile_maxbytes=0\nstdout_logfile_backups=2",
     {"log": "/l/o", "log_stderr": "console", "log_max_size": "0", "log_keep": "2"}),
    ("stdout_logfile=/dev/fd/1\nstderr_logfile=/dev/stderr",
     {"log": None, "log_stderr": "/dev/stderr", "log_format": "plain"}),
])
def test_supervisord_keys(lc, keys, wanted):
    result = program(lc, f"command=a\n{keys}\n")
    assert {key: result.keys("app").get(key) for key in wanted} == wanted
    assert list(result.services()) == ["app"]


def test_supervisord_autorestart_stays_a_variable(lc):
    result = program(lc, "command=a\nautorestart=%(ENV_AGAIN)s\n")
    assert result.keys("app")["restart"] == "${AGAIN}"
    assert list(result.services(AGAIN="unexpected")) == ["app"]


def test_supervisord_variables_stay_variables(lc):
    result = program(lc, "command=a\nautostart=%(ENV_ON)s\nnumprocs=%(ENV_N)s\n"
                     "stopsignal=%(ENV_SIG)s\nstopwaitsecs=%(ENV_T)s\n", env={"ON": "true"})
    app = result.services(ON="false", N=3, SIG="INT", T=7)["app"]
    assert (app["autostart"], app["instances"], app["stop_signal"], app["grace"]) == \
        (False, 3, "INT", 7)
    assert "# Needs in its environment: N ON SIG T" in result.lines


def test_supervisord_environment(lc):
    result = Imported(lc, "supervisord.conf", """
        [supervisord]
        environment=ALL="1",BOTH="outer",WORDS="b c"
        [program:app]
        command=a %(ENV_WORDS)s %(ENV_OWN)s
        environment=BOTH='a, $b',OWN=x,
            WHO="new", WAS="%(ENV_WHO)s",EMPTY="",
    """)
    app = result.services(WHO="old")["app"]
    assert app["argv"] == ["a", "b", "c", "x"]
    wanted = {"ALL": "1", "BOTH": "a, $b", "OWN": "x", "WHO": "new", "WAS": "old", "EMPTY": ""}
    assert {name: app["env"][name] for name in wanted} == wanted


def test_supervisord_lists_in_variables_and_line_breaks_reach_the_program(lc, show):
    result = program(lc, f"command={show} %(ENV_APP_ARGS)s '%(ENV_APP_ARGS)s' 'x\n  y'\n")
    result.start(env={"APP_ARGS": "a *"})
    assert shown(lc) == ["<a><*><a *><x~y>"]


@pytest.mark.parametrize("keys, services, words", [
    ("numprocs=2", 1, ["<8000>", "<8001>"]),
    ("numprocs=2\nnumprocs_start=9", 2, ["<8009>", "<8010>"]),
])
def test_supervisord_numbered_processes(lc, show, keys, services, words):
    result = program(lc, f"command={show} 80%(process_num)02d\n{keys}\n"
                     "process_name=%(program_name)s_%(process_num)02d\n")
    assert len(result.services()) == services
    result.start()
    assert sorted(shown(lc, 2)) == words


def test_supervisord_includes_groups_and_priorities(lc):
    lc.write("conf.d/db.conf", "[program:db]\ncommand=%(here)s/db\npriority=1\n")
    lc.write("conf.d/web.conf", "[program:web]\nuser=www\n")
    result = Imported(lc, "supervisord.conf", """
        [include]
        files=conf.d/*.conf
        [group:early]
        programs=manual
        priority=2
        [program:manual]
        command=%(group_name)s
        autostart=false
        [program:web]
        command=%(here)s/web
    """)
    services = result.services()
    assert [services[name]["argv"] for name in ("db", "manual", "web")] == \
        [[f"{lc.dir}/conf.d/db"], ["early"], [f"{lc.dir}/web"]]
    assert services["web"]["user"] == "www"
    assert [result.keys(name).get("after") for name in ("db", "manual", "web")] == \
        [None, "db", "db manual"]


@pytest.mark.parametrize("priority", ["{0}", "{1}", "{0}\nautostart=false"])
def test_supervisord_order_grows_in_step_with_the_programs(lc, priority):
    text = "".join(f"[program:p{n}]\ncommand=a\npriority={priority.format(n, n % 2)}\n"
                   for n in range(2000))
    result = Imported(lc, "supervisord.conf", text)
    assert len(result.text) < 3 * len(text)
    assert len(result.services()) == 2000


def test_supervisord_fastcgi_program_accepts_on_stdin(lc):
    server = lc.write("server.py", """
        import socket
        listener = socket.socket(fileno=0)
        while True:
            with listener.accept()[0] as client:
                client.sendall(b"hello")
    """)
    port = lc.port()
    Imported(lc, "supervisord.conf", f"""
        [fcgi-program:app]
        command=/usr/bin/python3 {server}
        socket=tcp://127.0.0.1:{port}
    """).start().wait_ready("app")
    with socket.create_connection(("127.0.0.1", port), timeout=10) as client:
        assert client.recv(5) == b"hello"


def test_what_is_lost_is_a_comment_and_a_note(lc):
    result = program(lc, "command=a\nstdout_syslog=true\ntypo=1\n[eventlistener:e]\ncommand=b\n")
    for line, source in (3, "stdout_syslog=true"), (4, "typo=1"), (5, "[eventlistener:e]"):
        assert f"supervisord.conf:{line}: {source}: " in result.notes
        assert f"# NOTE {source}: " in result.text


def test_systemd_keys(lc):
    result = Imported(lc, "app.service", """
        [Unit]
        Description=The app
        [Service]
        Type=notify
        User=www
        Group=staff
        ExecStart=/bin/app \\
        # between
            --name %N
        ExecStop=/bin/kill -USR1 $MAINPID
        Restart=on-failure
        RestartSec=1min 500ms
        KillSignal=SIGINT
        TimeoutSec=20
        TimeoutStartSec=infinity
        WatchdogSec=30
        LimitNOFILE=1K:infinity
        SuccessExitStatus=143 TEMPFAIL SIGKILL
        MemoryMax=1G
        CPUQuota=150%
        TasksMax=infinity
        NoNewPrivileges=yes
        AmbientCapabilities=CAP_NET_BIND_SERVICE
        AmbientCapabilities=CAP_CHOWN
        CapabilityBoundingSet=CAP_NET_BIND_SERVICE CAP_CHOWN
        IgnoreSIGPIPE=no
        PrivateTmp=false
        [Install]
        WantedBy=multi-user.target
    """)
    assert re.findall(r"(?m)^\S+ (\w+)=", result.notes) == ["ExecStop", "RestartSec", "WatchdogSec"]
    assert "# The app" in result.lines
    assert result.keys("app") == {
        "ready": "notify", "user": "www", "group": "staff", "command": "/bin/app --name app",
        "on_shutdown": '/bin/kill -USR1 "${MAINPID}"', "restart": "on-failure",
        "restart_delay": "1m500ms", "restart_max_delay": "1m500ms", "stop_signal": "INT",
        "grace": "20s", "watchdog": "30s", "limit": "nofile 1024:unlimited",
        "success_codes": "0 HUP INT PIPE TERM 143 75 SIGKILL", "directory": "/", "umask": "022",
        "stop_group": "yes", "memory_max": "1G", "cpu_max": "150%", "no_new_privileges": "yes",
        "capabilities": "CHOWN NET_BIND_SERVICE"}
    assert list(result.services()) == ["app"]


def test_systemd_defaults_are_kept(lc):
    keys = unit(lc, "ExecStart=a\n").keys("app")
    assert keys == {"command": "a", "directory": "/", "restart": "never", "grace": "1m30s",
                    "umask": "022", "ignore_signals": "PIPE", "stop_group": "yes",
                    "success_codes": "0 HUP INT PIPE TERM"}


@pytest.mark.parametrize("keys, state", [
    ("ExecStart=-sh -c 'exit 1'", "stopped"),
    ("ExecStart=sh -c 'exit 1'", "failed"),
    ("ExecStart=sh -c 'kill -HUP $$$$'\nRestart=on-failure", "stopped"),
    ("ExecStart=sh -c 'kill -PIPE $$$$; exit 1'", "failed"),
    ("ExecStart=sh -c 'kill -HUP $$$$'\nType=oneshot", "failed"),
    ("ExecStart=sleep 1000\nType=oneshot\nTimeoutStartSec=100ms", "failed"),
])
def test_systemd_decides_what_is_a_clean_exit(lc, keys, state):
    sup = unit(lc, keys + "\n").start()
    instance = sup.wait_until("app", lambda it: it["state"] in ("stopped", "failed", "done"))
    assert sup.instance("app")["state"] == state, instance


@pytest.mark.parametrize("prefix, words, wanted", [
    ("", "$TWO ${TWO} x$TWO $UNSET ${UNSET} $$", "<a><b><a b><x$TWO><><$>"),
    ("", "$QUOTED", "<a b><c>"),
    (":", "$TWO ${TWO}", "<$TWO><${TWO}>"),
    ("@", "zero one", "<one>"),
    ("-", r'''"a\tb" \x41\u00e9 \; 100%% > * "it's"''', "<a\tb><Aé><;><100%><>><*><it's>"),
])
def test_systemd_words(lc, show, prefix, words, wanted):
    unit(lc, f"""Environment="TWO=a b" "QUOTED='a b' c"\n"""
         f"ExecStart={prefix}{show} {words}\n").start()
    assert shown(lc) == [wanted]


def test_systemd_env_file_wins_over_environment(lc, show):
    env = lc.write("env", "A='from file'\n")
    unit(lc, f'Environment=A=unit "B=the unit"\nEnvironmentFile={env}\nEnvironmentFile=-/absent\n'
         f"ExecStart={show} $A ${{B}}\n").start()
    assert shown(lc) == ["<from><file><the unit>"]


@pytest.mark.parametrize("before", ["", "ExecStartPre=true\n"])
def test_systemd_env_file_is_read_and_split_by_its_rules(lc, show, before):
    env = lc.write("env", "A=\"-a 'b c' ;\"\nB=x #y \\\n$z\nHOME=file\n")
    result = unit(lc, f"Environment=HOME=unit C=unit\nEnvironmentFile={env}\n{before}"
                  f"ExecStart={show} $A ${{B}} ${{HOME}} ${{C}}\n")
    result.start(env={"C": "outer"})
    assert (result.notes, shown(lc)) == ("", ["<-a><b c><;><x #y $z><file><unit>"])


@pytest.mark.parametrize("keys, listen", [
    ("ListenStream=[::]:80", ":80"),
    ("ListenStream=80\nBindIPv6Only=ipv6-only", "'[::]:80'"),
    ("ListenStream=[fe80::1]:80%%lo", "'[fe80::1%lo]:80'"),
    ("ListenStream=@abstract", None),
    ("ListenStream=vsock:2:80", None),
])
def test_systemd_addresses(lc, keys, listen):
    lc.write("app.socket", f"[Socket]\n{keys}\n")
    result = unit(lc, "ExecStart=a\n")
    assert result.keys("app").get("listen") == listen
    assert ("left out" in result.notes) == (listen is None)
    assert list(result.services()) == ["app"]


@pytest.mark.parametrize("keys, mode", [("", 0o666), ("SocketMode=0600", 0o600)])
def test_systemd_socket_gets_its_folder_and_mode(lc, keys, mode):
    path = lc.dir / "made/for/app.sock"
    lc.write("app.socket", f"[Socket]\nListenStream={path}\nSocketGroup={os.getgid()}\n{keys}\n")
    unit(lc, "ExecStart=sleep 1000\n").start().wait_ready("app")
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (mode, 0o755)


def test_systemd_commands_run_in_order_and_at_every_start(lc, show):
    sup = unit(lc, f"ExecStartPre=-false\nExecStartPre={show} pre\nExecStart=sleep 1000\n"
               f"ExecStop={show} stop $MAINPID\n").start()
    pid = sup.wait_ready("app")["pid"]
    shown(lc)
    sup.cli("restart", "app")
    assert shown(lc, 3) == ["<pre>", f"<stop><{pid}>", "<pre>"]


def test_systemd_oneshot_that_remains_is_stopped_by_its_command(lc, show):
    sup = unit(lc, f"Type=oneshot\nRemainAfterExit=yes\nExecStart={show} a ; {show} b\n"
               f"ExecStartPost={show} c\nExecStop={show} down\n").start()
    shown(lc, 3)
    sup.signal(signal.SIGTERM)
    assert shown(lc, 4) == ["<a>", "<b>", "<c>", "<down>"]


def test_systemd_privileged_work_is_a_oneshot(lc):
    result = unit(lc, "User=www\nStateDirectory=app\nExecStartPre=+prepare\nExecStart=a\n"
                  "ExecStartPost=announce\n")
    assert {name: service["user"] for name, service in result.services().items()} == \
        {"app": "www", "app-lib-dir": None, "app-pre": None, "app-post": "www"}
    assert result.keys("app-lib-dir")["command"].endswith(" sh -o www /var/lib/app")
    assert [result.keys(name)["needs"] for name in ("app-pre", "app", "app-post")] == \
        ["app-lib-dir", "app-pre", "app"]


def test_systemd_drop_ins_sockets_and_instances(lc):
    lc.write("app@one.service.d/local.conf", "[Service]\nExecStart=\nExecStart=new %i %p\n")
    lc.write("app@one.socket", "[Socket]\nListenStream=8080\n")
    result = unit(lc, "ExecStart=old\n", "app@one.service")
    assert result.services()["app@one"]["argv"] == ["new", "one", "app"]
    assert result.keys("app@one")["listen"] == ":8080"


def test_systemd_lost_protection_is_called_out(lc):
    result = unit(lc, "ExecStart=a\nPrivateTmp=yes\nSecureBits=noroot\nDynamicUser=yes\n")
    assert "app.service:3: PrivateTmp=yes: lost sandbox setting" in result.notes
    assert "app.service:4: SecureBits=noroot: lost privilege setting" in result.notes
    assert result.services()["app"]["user"] == "nobody"


@pytest.mark.parametrize("line, shell", [
    ("{} -p $PORT ${{N:-5}} 'a b' \"c\"", False),
    ("A=1 {} '$B'", False),
    ("{} $LIST $UNSET \"$LIST\"", True),
    ("PORT=1 {} $PORT", True),
    ("true && {} \"it's\" `echo a` # comment", True),
    ("{} Proc* ~ a\\ b", True),
    ("cd / ; {} $(pwd)", True),
])
def test_procfile_lines_mean_what_they_do_to_sh(lc, show, line, shell):
    lc.write(".env", "LIST='a b'\n")
    result = Imported(lc, "Procfile", f"web: {line.format(show)}\n")
    assert (result.services()["web"]["argv"][0] == "sh") == shell
    lc.run("sh", "-c", line.format(show), env={"PORT": 5000, "LIST": "a b"})
    result.start()
    by_sh, by_lastcall = shown(lc, 2)[:2]
    assert by_lastcall == by_sh


def test_procfile_release_goes_first_and_ports_differ(lc, show):
    result = Imported(lc, "Procfile", f"""
        web: {show} web $PORT; sleep 1000
        admin: {show} admin $PORT; sleep 1000
        release: {show} release
    """)
    sup = result.start(env={"PORT": 8000})
    first, *rest = shown(lc, 3)
    assert (first, sorted(rest)) == ("<release>", ["<admin><5100>", "<web><8000>"])
    wait_for(lambda: sup.instance("release")["state"] == "done")


@pytest.mark.parametrize("name", ["Procfile", "Procfile.dev"])
def test_a_procfile_runs_as_foreman_runs_it(lc, show, name):
    lc.write("app/.env", "PORT=3000\nGREETING=hello\n")
    lc.script("app/report", f"test -t 1 && {show} $PS $PORT $GREETING tty; read line")
    procfile = lc.write(f"app/{name}", "web: ./report\n# comment\ncss: ./report; true\n")
    sup = lc.launch("-c", procfile)
    assert sorted(shown(lc, 2)) == ["<css.1><3100><hello><tty>", "<web.1><3000><hello><tty>"]
    pid = sup.wait_ready("web")["pid"]
    procfile.write_text(procfile.read_text() + "more: ./report\n")
    sup.cli("reload")
    assert shown(lc, 3)[2] == "<more.1><3200><hello><tty>" and sup.instance("web")["pid"] == pid
    sup.signal(signal.SIGINT)
    assert sup.wait_exit() == 0 and not lc.processes("report")


def test_the_end_of_one_process_ends_a_procfile(lc):
    procfile = lc.write("Procfile", "release: true\nweb: sleep 1000\nworker: exit 3\n")
    lc.cli("-s", lc.dir / "sock", "run", "-c", procfile, code=3)
    assert not lc.processes("sleep")


def test_a_config_that_is_named_after_a_procfile_stays_a_config(lc):
    config = lc.write("Procfile.conf", Imported(lc, "Procfile", "web: true\n").text.encode())
    assert "ok, 1 service" in lc.cli("check", "-c", config).stdout


def test_a_faulty_procfile_is_refused_by_name(lc):
    lc.write("Procfile", "web: true\n")
    lc.write(".env", "A=1\nB='open\n")
    told = lc.cli("check", "-c", "Procfile", code=2).stderr
    assert told.startswith("Procfile: env_file: ") and ".env:2: " in told


@pytest.mark.parametrize("name, text", [
    ("a.conf", "; note\n[program:a]\ncommand = a\n b\nuser = c\n"),
    ("a.service", "# note\n[Service]\nExecStart = a \\\n b\nUser = c\n"),
    ("Procfile", "# note\nweb: a\nworker: b\n"),
])
def test_files_as_other_editors_save_them(lc, name, text):
    clean = Imported(lc, name, text.encode()).text
    for variant in ("\ufeff" + text, text.replace("\n", "\r\n"), text.replace("\n", " \t\n"),
                    text.replace(" = ", "\t=\t"), text.rstrip()):
        assert Imported(lc, name, variant.encode()).text == clean


@pytest.mark.parametrize("content, cause", [
    (b"", "empty"),
    (b"services:\n  web:\n    image: a\n", "line 1 is not `name: command`"),
    ("[program:a]\n".encode("utf-16"), "UTF-8"),
    (b"[service web]\ncommand = a\n", "lastcall config already"),
    (b"[supervisord]\n", "no [program:NAME]"),
    (b"[program:a]\nuser=b\n", "file:1: [program:a] has no command"),
    (b"[program:a]\ncommand=sh -c 'a ; b'\n", "file:2: command: a quote is not closed"),
    (b"[program:a]\ncommand=a %(HOME)s\n", "%(ENV_NAME)s"),
    (b"[program:a]\ncommand=a\nautostart=maybe\n", "file:3: autostart"),
    (b"[Unit]\n[Timer]\nOnCalendar=daily\n", "no [Service]"),
    (b"[Service]\nUser=a\n", "no ExecStart"),
])
def test_a_file_that_cannot_be_imported_names_the_cause(lc, content, cause):
    result = lc.cli("import", lc.write("file", content), code=2)
    assert cause in result.stderr and result.stdout == ""
