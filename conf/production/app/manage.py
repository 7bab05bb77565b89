#!/usr/bin/env python3
"""The application's tasks."""
import sys

from app import database

with database() as db:
    match sys.argv[1:]:
        case ["migrate"]:
            db.execute("CREATE TABLE IF NOT EXISTS visits (time TEXT)")
        case ["backup"]:
            with database("backup.db") as copy:
                db.backup(copy)
        case ["count"]:
            print(*db.execute("SELECT count(*) FROM visits").fetchone())
        case _:
            sys.exit("usage: manage.py migrate|backup|count")
