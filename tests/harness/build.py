"""The programs under test, copied to where any user can run them."""
import json
import os
import subprocess
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LASTCALL_BUILD", SOURCE / "build" / "plain")).resolve()


def introspect(topic):
    return json.loads((BUILD / "meson-info" / f"intro-{topic}.json").read_text())


SANITIZED = any(option["name"] == "b_sanitize" and "address" in option["value"]
                for option in introspect("buildoptions"))


def public_folder():
    """Short enough for socket paths, and open to other users, unlike pytest's tmp_path."""
    folder = Path(tempfile.mkdtemp(prefix="lc", dir="/tmp"))
    folder.chmod(0o755)
    return folder


class Build:
    """A checkout may lie in a private home folder, so tests run copies, in the build's layout."""

    def __init__(self, folder):
        self.folder = folder
        self.lastcall = folder / "cmd/lastcall/lastcall"
        self.programs = folder / "tests/programs"
        for path in (*BUILD.glob("cmd/*/lastcall*"), *BUILD.glob("tests/programs/*")):
            if path.is_file():
                self.copy(path.relative_to(BUILD))

    def copy(self, relative):
        """The public copy of a file of the build, or else of the source tree."""
        copy = self.folder / relative
        if not copy.exists():
            root = BUILD if (BUILD / relative).exists() else SOURCE
            subprocess.run(["install", "-D", root / relative, copy], check=True, umask=0o022)
        return copy
