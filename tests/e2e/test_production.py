"""The example in conf/production runs as its comments say."""
import http.server
import queue
import shutil
import threading

from harness import SOURCE, TIMEOUT_S, http_get, needs_program, needs_root

EXAMPLE = SOURCE / "conf/production"


def receive_alerts(lc):
    """A URL, and a queue of what is posted to it."""
    alerts = queue.Queue()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            alerts.put(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(204)
            self.end_headers()

    server = lc.cleanups.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Handler))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    lc.cleanups.callback(server.shutdown)
    return f"http://127.0.0.1:{server.server_port}/", alerts


@needs_root
@needs_program("gunicorn")
@needs_program("curl")
def test_it_serves_backs_up_and_reports_a_bad_deploy(lc):
    url, alerts = receive_alerts(lc)
    for release in ("1", "2"):
        shutil.copytree(EXAMPLE / "app", lc.dir / "releases" / release)
    (lc.dir / "current").symlink_to("releases/1")
    (lc.dir / "data").mkdir()
    lc.give(lc.dir / "data", "www-data")
    lc.write("env", f"DATA={lc.dir}/data\nALERT_URL={url}\nno_proxy=127.0.0.1\n", 0o600)
    port = lc.port()
    sup = lc.start((EXAMPLE / "lastcall.ini").read_text()
                   .replace(":8080", f":{port}").replace(":9090", f":{lc.port()}"))
    sup.wait_ready("web")
    assert http_get(port) == (200, "1\n")
    assert sup.cli("exec", "web", "--", "./manage.py", "count").stdout == "1\n"

    assert sup.instance("backup")["state"] == "scheduled"
    sup.cli("start", "backup")
    assert (lc.dir / "data/backup.db").owner() == "www-data"

    with open(lc.dir / "releases/2/app.py", "a") as source:
        source.write("del app\n")
    lc.run("ln", "-sfn", "releases/2", "current")
    sup.cli("upgrade", "--all", code=1)
    assert http_get(port) == (200, "2\n")
    alert = alerts.get(timeout=TIMEOUT_S)
    assert alert.startswith("web: revert (x1): ") and "Failed to find attribute 'app'" in alert
