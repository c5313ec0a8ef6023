"""Run a script that uses `hydra.main`. Hydra 1.3 gives argparse a help that is no string, which Python 3.14 refuses."""

import runpy
import sys
from argparse import Action, ArgumentParser
from typing import Any


def without_help(parser: ArgumentParser, *names: str, **options: Any) -> Action:
    return super(ArgumentParser, parser).add_argument(*names, **options | {"help": None})


if __name__ == "__main__":
    del sys.argv[0]
    ArgumentParser.add_argument = without_help
    runpy.run_path(sys.argv[0], run_name="__main__")
