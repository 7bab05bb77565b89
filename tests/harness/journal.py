"""What the services that run tests/programs/puppet have been through, in order."""
import collections

from .waiting import wait_for

# `time` compares with time.monotonic(). `event` is such as "web start", "web TERM" or "web exit".
Entry = collections.namedtuple("Entry", "time pid event")


class Journal:
    def __init__(self, path):
        self.path = path
        path.touch()
        path.chmod(0o666)

    def entries(self, event=None):
        lines = (line.split(" ", 2) for line in self.path.read_text().split("\n")[:-1])
        return [Entry(float(time), int(pid), what) for time, pid, what in lines
                if event in (None, what)]

    def events(self, *kinds):
        """All events, or those of some kinds, such as "start"."""
        return [entry.event for entry in self.entries()
                if not kinds or entry.event.split()[-1] in kinds]

    def count(self, event):
        return len(self.entries(event))

    def wait(self, event, count=1):
        """The entry of the count-th time that it happens."""
        wait_for(lambda: self.count(event) >= count, f"{event!r} {count} time(s) in the journal")
        return self.entries(event)[count - 1]
