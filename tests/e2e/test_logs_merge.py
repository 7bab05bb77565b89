"""`logs` for several services, and with --since."""
import datetime
import json
import random
import re

import pytest

from harness import descriptors, wait_for
from harness.output import Voice

START = datetime.datetime(2020, 1, 1, tzinfo=datetime.timezone.utc)


def stamp(second):
    return (START + datetime.timedelta(seconds=second)).strftime("%Y-%m-%dT%H:%M:%S.000Z")


def now():
    return datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="milliseconds")


def json_line(second, name):
    return json.dumps({"time": stamp(second), "service": name, "instance": 0,
                       "stream": "stdout", "message": str(second)}, separators=(",", ":")) + "\n"


def write_rotated(lc, name, lines):
    third = len(lines) // 3
    for suffix, part in ((".2", lines[:third]), (".1", lines[third:2 * third]),
                         ("", lines[2 * third:])):
        (lc.dir / (name + suffix)).write_text("".join(part))


def seconds_shown(sup, *arguments):
    return [int(found) for found in
            re.findall(r'[ "](\d+)(?:"})?$', sup.cli("logs", *arguments).stdout, re.M)]


@pytest.mark.parametrize("count", [3, 40])
def test_files_are_merged_by_time(lc, count):
    """Odd services share one JSON file, and the others have a file each."""
    chance = random.Random(count)
    writers = [min(chance.randrange(count), chance.randrange(count)) for _ in range(20000)]
    write_rotated(lc, "all.log", [json_line(second, f"s{writer}")
                                  for second, writer in enumerate(writers) if writer % 2])
    config = "[defaults]\ncommand = true\nautostart = no\n"
    for each in range(count):
        config += f"[service s{each}]\n"
        config += "log = all.log\nlog_format = json\n" if each % 2 else f"log = s{each}.log\n"
        write_rotated(lc, f"s{each}.log", [f"{stamp(second)} {second}\n"
                                           for second, writer in enumerate(writers)
                                           if writer == each])
    sup = lc.start(config)
    before = len(descriptors(sup.pid))

    def expected(chosen, lines, since=0):
        return sorted(second for each in chosen for second in
                      [at for at in range(since, len(writers)) if writers[at] == each][-lines:])

    assert seconds_shown(sup, "--all") == expected(range(count), 100)
    assert seconds_shown(sup, "s1", "s2", "-n", "7") == expected([1, 2], 7)
    assert seconds_shown(sup, "--since", stamp(1234)) == list(range(1234, len(writers)))
    assert seconds_shown(sup, "--since", stamp(19900), "-n", "3") == \
        expected(range(count), 3, 19900)
    assert seconds_shown(sup, "--since", "1h") == []
    wait_for(lambda: len(descriptors(sup.pid)) <= before, "the files to be closed")


def test_many_files_need_few_descriptors(lc):
    for each in range(300):
        lc.write(f"s{each}.log", f"{stamp(300 - each)} {300 - each}\n")
    sup = lc.start("[defaults]\ncommand = true\nautostart = no\n" + "".join(
        f"[service s{each}]\nlog = s{each}.log\n" for each in range(300)), rlimits={"nofile": 128})
    assert seconds_shown(sup) == list(range(1, 301))


def test_the_console_and_files_are_merged_too(lc):
    voices = [Voice(lc, name) for name in "abc"]
    sup = lc.start(f"""
        [service a]
        command = {voices[0].command}
        [service b]
        command = {voices[1].command}
        log = b.log
        [service c]
        command = {voices[2].command}
    """)
    times = []
    for number, writer in enumerate([2, 1, 0, 1, 2, 0]):
        last = now()
        wait_for(lambda: now() > last, "the next millisecond")
        times.append(now())
        voices[writer].say(f"{number}\n")
        wait_for(lambda: number in seconds_shown(sup))
    assert seconds_shown(sup) == [0, 1, 2, 3, 4, 5]
    assert seconds_shown(sup, "--since", times[3]) == [3, 4, 5]


def test_since_says_when_lines_have_no_time(lc):
    lc.write("web.log", "line\n")
    sup = lc.start("[service web]\ncommand = sleep 1000\nlog = web.log\nlog_format = plain\n")
    done = sup.cli("logs", "web", "--since", "1h")
    assert done.stdout == "line\n" and "have no times" in done.stderr
