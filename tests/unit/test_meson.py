"""Each test that meson knows (the unit tests and the simulator), so that there is one count."""
import os
import subprocess

import pytest

from harness.build import BUILD, introspect

# meson's timeouts suit an idle machine without sanitizers.
SLOWDOWN_MAX = 10
SKIPPED = 77


@pytest.mark.parametrize("test", introspect("tests"), ids=lambda test: test["name"])
def test_passes(test):
    env = {**os.environ, "UBSAN_OPTIONS": "print_stacktrace=1:halt_on_error=1", **test["env"]}
    result = subprocess.run(test["cmd"], cwd=test["workdir"] or BUILD, env=env, text=True,
                            errors="replace", stdin=subprocess.DEVNULL, capture_output=True,
                            timeout=test["timeout"] * SLOWDOWN_MAX if test["timeout"] > 0 else None)
    if result.returncode == SKIPPED:
        pytest.skip(result.stdout + result.stderr)
    assert result.returncode == 0, result.stdout + result.stderr
