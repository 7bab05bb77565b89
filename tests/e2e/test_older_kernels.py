"""Each fallback, reached by making the newer system call fail."""
import pytest

from harness import RequestLoad, alive, descriptors, wait_for
from harness.crashing import kill_and_wait


@pytest.mark.parametrize("refused", ["clone3,unshare,pidfd_getfd,pidfd_info", "close_range",
                                     "pidfd_open", "clone3,close_range,pidfd_open"])
def test_the_whole_job_is_still_done(lc, refused):
    port = lc.port()
    sup = lc.start(f"""
        [service web]
        command = http-server
        listen = 127.0.0.1:{port}
        [service worker]
        command = sh -c '(setsid sleep 1001 &); exec idle'
        after = web
    """, prefix=[lc.program("refuse"), refused])
    worker = sup.wait_ready("web", "worker")["pid"]
    wait_for(lambda: lc.processes("idle") == [worker], "the worker's exec")
    assert sorted(descriptors(worker)) == [0, 1, 2, 63]
    wait_for(lambda: len(lc.processes("sleep 1001")) == 1, "the worker's daemon")
    daemon = lc.processes("sleep 1001")[0]
    with RequestLoad(port) as load:
        sup.crash()
        assert sup.start().instance("worker")["pid"] == worker
        sup.cli("upgrade", "web")
    assert load.failures == []
    kill_and_wait(worker)
    entry = sup.wait_until("worker", lambda entry: entry["restarts"] == 1)
    assert entry["last_exit"]["code"] is None
    assert not alive(daemon)
    sup.cli("shutdown")
