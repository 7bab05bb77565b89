"""The fixtures of the end-to-end tests. README.md in this folder shows how to use them."""
import shutil
import signal

import pytest

pytest.register_assert_rewrite("harness")

from harness import Build, Sandbox, public_folder  # noqa: E402

# A shell's `&`, or nohup, would have every program of the tests ignore these.
for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, signal.SIG_DFL)


@pytest.fixture(scope="session")
def build():
    folder = public_folder()
    yield Build(folder)
    shutil.rmtree(folder)


@pytest.fixture
def lc(build):
    sandbox = Sandbox(build)
    yield sandbox
    faults = sandbox.close()
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """A failed test shows what its supervisors said."""
    report = (yield).get_result()
    sandbox = getattr(item, "funcargs", {}).get("lc")
    if report.failed and sandbox is not None:
        report.sections += sandbox.consoles()
