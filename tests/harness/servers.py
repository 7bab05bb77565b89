"""Real servers that answer with their generation, and know nothing of lastcall."""
from .sandbox import Sandbox

# /fail gives a 500, and /peer and /headers tell what the server sees.
NODE = """
    const server = require("http").createServer((request, response) => {
        const {remoteAddress, remotePort, localAddress, localPort} = request.socket;
        response.statusCode = request.url == "/fail" ? 500 : 200;
        request.resume().on("end", () => response.end(
            request.url == "/peer"
                ? JSON.stringify([remoteAddress, remotePort, localAddress, localPort])
                : request.url == "/headers" ? JSON.stringify(request.headers)
                : `${process.env.LASTCALL_INSTANCE}.${process.env.LASTCALL_GENERATION}`));
    });
    const host = process.argv[2];
    server.listen(host == "socket" ? {fd: 3} : {port: process.env.PORT, host});
"""

PYTHON = """
    import http.server, os

    BODY = "{LASTCALL_INSTANCE}.{LASTCALL_GENERATION}".format(**os.environ).encode()

    def wsgi(environ, start_response):
        environ["wsgi.input"].read()
        start_response("200 OK", [("Content-Length", str(len(BODY)))])
        return [BODY]

    async def asgi(scope, receive, send):
        while (await receive()).get("more_body"):
            pass
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": BODY})

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        wbufsize = -1

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.send_header("Content-Length", str(len(BODY)))
            self.end_headers()
            self.wfile.write(BODY)

        def log_message(self, *arguments):
            pass

    if __name__ == "__main__":
        http.server.ThreadingHTTPServer(("", int(os.environ["PORT"])), Handler).serve_forever()
"""

COMMANDS = {
    "gunicorn": "gunicorn --threads 4 app:wsgi",
    "node on $PORT": "node server.js",
    "node on the socket": "node server.js socket",
    "http.server": "/usr/bin/python3 app.py",
    "uvicorn": "uvicorn --port $PORT --lifespan off --no-access-log app:asgi",
}


def web_service(lc: Sandbox, command: str, listen: object, *lines: str) -> str:
    """The config of a service "web". `command` may be a key of COMMANDS."""
    lc.write("server.js", NODE)
    lc.write("app.py", PYTHON)
    return "\n".join(["[service web]", f"command = {COMMANDS.get(command, command)}",
                      f"listen = {listen}", *lines, ""])
