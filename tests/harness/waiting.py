"""Waiting for a condition, never for a fixed time."""
import time

# Only a failing test waits this long, so it can suit a loaded machine under sanitizers.
TIMEOUT_S = 60
LONGEST_PAUSE_S = 0.1


def wait_for(condition, what="the condition", timeout=TIMEOUT_S):
    """Returns the first true result of condition()."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {timeout}s for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, LONGEST_PAUSE_S)
    return result


def read_when_written(path, lines=1):
    """The text of a file, stripped, once it holds that many whole lines."""
    wait_for(lambda: path.exists() and path.read_bytes().count(b"\n") >= lines,
             f"{lines} line(s) in {path}")
    return path.read_text().strip()
