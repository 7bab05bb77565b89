"""How big a test runs, and where it cannot run."""
import os
import shutil
import subprocess

import pytest

FULL = os.environ.get("LASTCALL_FULL") == "1"
IS_ROOT = os.geteuid() == 0
PATH = os.environ["PATH"] + ":/usr/sbin:/sbin"


def scale(ci, full):
    return full if FULL else ci


def unshare(*options):
    """A prefix that runs a command as PID 1, with mounts of its own."""
    as_root = [] if IS_ROOT else ["--map-root-user"]
    return ["unshare", *as_root, "--pid", "--fork", "--kill-child", "--mount-proc", *options]


def needs_program(name):
    return pytest.mark.skipif(not shutil.which(name, path=PATH), reason=f"needs {name}")


needs_root = pytest.mark.skipif(not IS_ROOT, reason="needs root")
needs_namespaces = pytest.mark.skipif(
    subprocess.run([*unshare(), "true"], capture_output=True).returncode != 0,
    reason="needs pid namespaces")
