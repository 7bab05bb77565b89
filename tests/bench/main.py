"""Races lastcall against whichever peers are on PATH, and prints medians and ratios."""
import argparse

import growth
import jobs
import logs
import race
import traffic
import wide
from measure import Results, find, number
from peers import PEERS

PARTS = {part.__name__: part for part in (
    race.supervise, race.wrap, logs.writes, logs.latency, logs.shared_log,
    traffic.relay, jobs.jobs, race.idle, growth.growth,
    wide.sizes, wide.pressure, wide.formats, traffic.connections, wide.deadline)}


def show_sizes(results):
    print(f"{'ms, by services':<28}" + "".join(f"{size:>8}" for size in wide.SIZES) + "  5000/500")
    for work, medians in results.medians():
        print(f"{work:<28}" + "".join(f"{number(value):>8}" for value in medians.values())
              + f"{medians[5000] / medians[500]:>9.1f}x")


def main():
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART",
                        help=f"{', '.join(PARTS)}; all by default")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--without", action="append", default=[], metavar="PEER")
    options = parser.parse_args()
    for name in set(options.parts) - set(PARTS):
        parser.error(f"there is no part named {name}")
    wide.raise_file_limit()
    peers = [peer for peer in PEERS if find(peer.program) and peer.name not in options.without]
    for name in options.parts or PARTS:
        results = Results()
        PARTS[name](results, options.rounds, peers)
        if name == "sizes":
            show_sizes(results)
        else:
            results.show()


if __name__ == "__main__":
    main()
