"""One machine runs at a time. A test file shares one, unless it boots its own."""
import contextlib

import pytest

from machine import Systemd


@pytest.fixture(scope="module")
def booted(request, tmp_path_factory):
    kernel = getattr(request.module, "KERNEL", "6.1")
    with contextlib.closing(Systemd(tmp_path_factory.mktemp("vm"), kernel)) as machine:
        machine.install()
        yield machine


@pytest.fixture
def vm(booted):
    booted.reset()
    yield booted
    # pytest shows this if the test has failed.
    print(booted.journal("-n 60"))
