"""Answers with the name of its release."""
from pathlib import Path
from wsgiref.types import StartResponse, WSGIEnvironment

BODY = f"{Path.cwd().name}\n".encode()


def app(environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
    environ["wsgi.input"].read()
    start_response("200 OK", [("Content-Type", "text/plain"), ("Content-Length", str(len(BODY)))])
    return [BODY]
