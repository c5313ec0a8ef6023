"""The entry point. It imports nothing heavy, so that --help and usage errors answer at once."""

import argparse
import gc
import os
import signal
import sys
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from kernelgap.errors import KernelgapError
from kernelgap.tracking.location import DEFAULT_FOLDER
from kernelgap.tracking.secrets import redact_text

PACKAGE = Path(__file__).parents[1]
# A wheel carries conf/ inside the package; a checkout has it at the top.
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parents[1] / "conf"
INTERRUPTED = 130

EXAMPLES = """\
examples:
  kernelgap kernel=rbf seed=3
  kernelgap -m 'seed=range(10)' kernel=rbf,matern52,matern
  kernelgap -m experiment=compare dataset=csv dataset.path=tides.csv
  kernelgap kernel=fkl --cfg job
"""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise KernelgapError(f"{message}. See {self.prog} --help")


def numbers(text: str) -> tuple[float, ...]:
    return tuple(dict.fromkeys(map(float, text.split(","))))


def _commands() -> dict[str, Parser]:
    def command(name: str, description: str, stored_run: bool = False, experiment: bool = False) -> Parser:
        parser = commands[name] = Parser(f"kernelgap {name}", description=description)
        parser.add_argument("--tracking-uri", metavar="URI", help="default: MLFLOW_TRACKING_URI, else mlruns/mlflow.db")
        if stored_run:
            parser.add_argument("run_id", metavar="RUN_ID")
            parser.add_argument(
                "--trust",
                action="store_true",
                help="let the run's configuration run code from outside kernelgap, GPyTorch and scikit-learn",
            )
            parser.add_argument("--config-dir", metavar="DIR", help="a folder of your own configs and modules")
        if experiment:
            parser.add_argument("--experiment", metavar="NAME", help="default: the one last run")
        return parser

    commands: dict[str, Parser] = {}
    ui = command("ui", "browse the runs in the MLflow UI", experiment=True)
    ui.add_argument("--port", type=int, help="default: 5000, or any free port")

    report = command("report", "tables and figures across runs", experiment=True)
    report.add_argument("--metric", help="the metric to rank by; default: diag_nlml_ood")
    one_table = report.add_mutually_exclusive_group()
    one_table.add_argument("--summary", action="store_true", help="one table of methods by datasets, with mean ranks")
    one_table.add_argument("--baseline", metavar="METHOD", help="the same, as differences from this method")
    report.add_argument("--sweep", metavar="ID", help="only the runs that this sweep made")
    for form in ("csv", "markdown", "latex"):
        report.add_argument(f"--{form}", metavar="FILE", type=Path, help="write the table there too")
    report.add_argument("--html", metavar="FILE", type=Path, help="write the whole answer as one page")

    rerun = command("rerun", "repeat a run from its stored configuration", stored_run=True)
    rerun.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    rerun.add_argument(
        "--accept-changed-data", action="store_true", help="go on although the data is not what the run saw"
    )

    predict = command("predict", "predict at the rows of a table, from a run's model", stored_run=True)
    predict.add_argument(
        "table", metavar="FILE", nargs="?", help="with the training file's inputs, covariates and task column"
    )
    predict.add_argument(
        "--output", metavar="FILE", type=Path, help=".csv, .tsv, .xlsx or .parquet; default: standard output"
    )
    predict.add_argument("--ahead", metavar="N", type=int, help="in place of a FILE, N steps past the end of the data")
    predict.add_argument("--grid", metavar="N", type=int, help="in place of a FILE, a grid of N values of each input")
    predict.add_argument(
        "--quantiles", metavar="P,Q", type=numbers, default=(), help="add the columns qP, qQ and so on"
    )
    predict.add_argument("--samples", metavar="N", type=int, default=0, help="add N joint draws of the observations")
    predict.add_argument("--seed", type=int, help="for the draws; default: 0")
    predict.add_argument(
        "--fill", action="store_true", help="write the whole record back, with missing targets filled and flagged"
    )
    predict.add_argument(
        "--every", metavar="STEP", help="the step of --ahead, or of the absent rows that --fill adds: 1h, 1d, 1month"
    )
    predict.add_argument("--missing", metavar="A,B", type=numbers, help="as dataset.missing: --missing=-1")
    predict.add_argument("--not-missing", metavar="A,B", type=numbers, help="as dataset.not_missing")
    predict.add_argument("--sheet", help="as dataset.sheet")
    predict.add_argument("--skip-rows", metavar="N", type=int, help="as dataset.skip_rows")
    predict.add_argument("--skip-footer", metavar="N", type=int, help="as dataset.skip_footer")
    predict.add_argument("--encoding", help="as dataset.encoding")
    predict.add_argument("--date-format", help="as dataset.date_format")
    predict.add_argument("--decimal", choices=["point", "comma"], help="as dataset.decimal")

    export = command("export", "register a run's model as an MLflow pyfunc model", stored_run=True)
    export.add_argument("--name", default="kernelgap", help="the registered model's name; default: kernelgap")

    command("migrate", "upgrade an MLflow database that kernelgap did not make, after which older MLflows refuse it")
    return commands


def _run_parser(commands: dict[str, Parser]) -> Parser:
    others = "".join(f"  kernelgap {name:9}{command.description}\n" for name, command in commands.items())
    groups = ("dataset", "kernel", "model", "inference", "method", "experiment")
    options = "".join(
        f"  {group}: {', '.join(sorted(file.stem for file in (CONF / group).glob('*.yaml')))}\n" for group in groups
    )
    parser = Parser(
        "kernelgap",
        description="Which Gaussian process kernel can you trust where you have no data?",
        epilog=f"other commands:\n{others}\nconfig groups:\n{options}\n{EXAMPLES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep over the values given")
    parser.add_argument("--config-dir", "-cd", metavar="DIR", help="a folder of your own configs and modules")
    parser.add_argument("--cfg", "-c", choices=["job", "hydra", "all"], help="show the configuration and stop")
    parser.add_argument("--resolve", action="store_true", help="with --cfg, resolve interpolations")
    return parser


def _dispatch(words: list[str]) -> int:
    commands = _commands()
    name = words[0] if words and words[0] in commands else "launch"
    arguments = (
        commands[name].parse_intermixed_args(words[1:])
        if name in commands
        else _run_parser(commands).parse_intermixed_args(words)
    )
    # Through the environment, a user's modules reach the workers of every launcher too.
    folders = [str(Path(folder).resolve()) for folder in (".", getattr(arguments, "config_dir", None)) if folder]
    sys.path += folders
    os.environ["KERNELGAP_PATH"] = os.pathsep.join(folders)
    os.environ.setdefault("PYTHONSAFEPATH", "1")  # and there too, they come after the standard library
    os.environ.setdefault("MPLCONFIGDIR", str(DEFAULT_FOLDER.resolve() / "cache" / "matplotlib"))
    # The libraries' millions of objects are no garbage, and searching them for it slows imports and runs alike.
    gc.set_threshold(100_000)
    return import_module(f"kernelgap.cli.{name}").main(arguments)


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _dispatch(sys.argv[1:])
    except KeyboardInterrupt:
        print("Interrupted. Add tracking.resume=true to do only what is missing.", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (KernelgapError, OSError) as error:
        print(f"Error: {redact_text(str(error))}", file=sys.stderr)
        return 1
