"""A program on a terminal of its own, with a test at the keyboard."""
import contextlib
import os
import select

from .waiting import TIMEOUT_S, wait_for


class Terminal:
    def __init__(self, lc, *argv, env=None):
        self.master, slave = os.openpty()
        lc.cleanups.callback(self.hang_up)
        self.process = lc.spawn("setsid", "--ctty", *argv, env=env, stdin=slave, stdout=slave,
                                stderr=slave, start_new_session=False)
        os.close(slave)
        self.shown = b""
        self.seen = 0

    def screen(self):
        """All that was shown so far."""
        # Reading gives EIO once the last program has closed the terminal.
        with contextlib.suppress(OSError):
            while select.select([self.master], [], [], 0)[0]:
                self.shown += os.read(self.master, 65536)
        return self.shown.decode(errors="replace")

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, text):
        """Waits for `text`, after whatever was expected before."""
        try:
            wait_for(lambda: text in self.screen()[self.seen:], repr(text))
        except AssertionError as error:
            raise AssertionError(f"{error}; the terminal shows:\n{self.screen()}") from None
        self.seen = self.screen().index(text, self.seen) + len(text)

    def wait_exit(self):
        return self.process.wait(TIMEOUT_S)

    def hang_up(self):
        if self.master is not None:
            os.close(self.master)
            self.master = None
