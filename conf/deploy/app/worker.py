"""Notes every second that it is alive."""
import os
import sqlite3
import time
from pathlib import Path

database = sqlite3.connect(os.environ["DATABASE"], isolation_level=None)
while True:
    database.execute("REPLACE INTO beats VALUES (?, datetime())", [Path.cwd().name])
    time.sleep(1)
