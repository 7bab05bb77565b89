"""Counts its visits in SQLite."""
import contextlib
import os
import sqlite3
from collections.abc import Callable


def database(name: str = "app.db") -> contextlib.closing[sqlite3.Connection]:
    return contextlib.closing(sqlite3.connect(os.path.join(os.environ["DATA"], name)))


def app(environ: dict[str, str], start_response: Callable[..., object]) -> list[bytes]:
    with database() as db, db:
        if environ["PATH_INFO"] != "/health":
            db.execute("INSERT INTO visits VALUES (datetime())")
        [count] = db.execute("SELECT count(*) FROM visits").fetchone()
    start_response("200 OK", [("Content-Type", "text/plain")])
    return [f"{count}\n".encode()]
