"""Time every feature beside its best peer, check that they agree, and print a Markdown table."""

import argparse
import os
import platform
from pathlib import Path

from benchmarks import commands, library, records

CASES = library.CASES | records.CASES | commands.CASES


def main() -> None:
    parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"default: all of {', '.join(CASES)}")
    parser.add_argument(
        "--baselines",
        type=Path,
        help="a folder with plain_sweep.py, plain_fkl.py and gpboost_satellite.py; the peers need it",
    )
    parser.add_argument(
        "--stations", type=Path, help="a table of station, day and value; without it, precipitation is left out"
    )
    parser.add_argument("--satellite", type=Path, help="Heaton et al.'s table of lon, lat, temperature and split")
    parser.add_argument(
        "--patience", type=float, default=3.0, help="stop a slow peer after this many times our own time, or a minute"
    )
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"unknown case {unknown.pop()}")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| job | kernelgap | peak memory | peer | its time | its memory | ratio | check |\n" + "| --- " * 8 + "|")
    for name in options.cases or CASES:
        for row in CASES[name](options):
            print(row, flush=True)


if __name__ == "__main__":
    main()
