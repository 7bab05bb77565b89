"""Brings the schema up to date. The release before this one must still run on the result."""
import os
import sqlite3

with sqlite3.connect(os.environ["DATABASE"]) as database:
    database.execute("CREATE TABLE IF NOT EXISTS beats (release TEXT PRIMARY KEY, time TEXT)")
