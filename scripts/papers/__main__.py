"""Run the studies of both papers, draw their figures from the runs, and print what was measured for each claim."""

import argparse
import signal
import subprocess
import sys
from pathlib import Path

from kernelgap.plots import png
from papers import claims, depth, eigenspectra, fkl, mismatch
from papers.studies import FIGURES

DOCS = Path(__file__).parents[2] / "docs" / "figures"
MODULES = (mismatch, eigenspectra, depth, fkl)  # importing them registers their figures


def run(studies: list[str], *overrides: str) -> bool:
    """A study's own table goes to standard error, with the progress."""
    words = ["kernelgap", "-m", f"experiment={','.join(studies)}", "tracking.resume=true", *overrides]
    # Ctrl-C reaches the sweep too, which subprocess would kill before it had closed its runs.
    handler = signal.signal(signal.SIGINT, lambda *_: None)
    succeeded = not studies or subprocess.run(words, stdout=sys.stderr).returncode == 0
    signal.signal(signal.SIGINT, handler)
    return succeeded


def run_precipitation(stations: Path | None) -> bool:
    """Whether there is data for it."""
    if stations is None:
        if not (found := fkl.stations_can_be_downloaded()):
            print(
                "Skipping the precipitation forecast: the stations cannot be downloaded. Give --stations PATH.",
                file=sys.stderr,
            )
            return found
        overrides = []
    elif stations.is_dir():
        overrides = [f"dataset.path={stations}"]
    else:
        overrides = [
            "dataset=csv",
            f"dataset.path={stations}",
            "dataset.task=station",
            "dataset.x=day",
            "dataset.y=value",
        ]
    return run(["precipitation"], *overrides) or sys.exit(1)


def main() -> None:
    parser = argparse.ArgumentParser("scripts/reproduce", description=__doc__)
    parser.add_argument("figures", nargs="*", help=f"of {', '.join(FIGURES)}; default: all but depth, which is slow")
    parser.add_argument(
        "--stations", type=Path, metavar="PATH", help="a folder of .dly files, or a table of station, day and value"
    )
    parser.add_argument("--output", type=Path, default=DOCS, metavar="DIR", help="default: docs/figures")
    options = parser.parse_args()
    if unknown := set(options.figures) - set(FIGURES):
        parser.error(f"there is no figure {unknown.pop()}; choose from {', '.join(FIGURES)}")
    wanted = {name: FIGURES[name] for name in options.figures or FIGURES if options.figures or not FIGURES[name].slow}
    studies = list(dict.fromkeys(study for each in wanted.values() for study in each.studies))
    if not run([study for study in studies if study != "precipitation"]):
        sys.exit(1)
    if "precipitation" in studies and not run_precipitation(options.stations):
        studies.remove("precipitation")
    options.output.mkdir(parents=True, exist_ok=True)
    for name, figure in wanted.items():
        if set(figure.studies) <= set(studies):
            (options.output / f"{name}.png").write_bytes(png(figure.draw()))
            print(options.output / f"{name}.png", file=sys.stderr)
    if "depth" in studies:
        print(*depth.claims(), sep="\n")
    if not options.figures:
        print(*claims.of_mismatch(), *claims.of_fkl("precipitation" in studies), sep="\n")


if __name__ == "__main__":
    main()
