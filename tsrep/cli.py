"""The `tsrep` command. Each command imports what it needs, so that help and mistakes are quick."""

import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Iterable, Sequence
from pathlib import Path
from signal import SIGTERM

from rich.console import Console

from tsrep.errors import UsageError

_RUN_EXAMPLES = """\
examples:
  tsrep run conf=quickstart
  tsrep run conf=forecast/autoformer data.name=ETTh1 model.d_model=64 out=runs/a
  tsrep run conf=runs/a/config.yaml seed=1 out=runs/b

sections: data, model, optim, trainer, geometry, wandb
"""


def main(arguments: Sequence[str] | None = None) -> int:
    """The exit status: 0 when done, 1 for a diverged run, 2 for a mistake of the user's."""
    options = _parser().parse_args(arguments)
    try:
        return options.command(options)
    except UsageError as error:
        print(f"tsrep: {error}", file=sys.stderr)
        return 2


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="tsrep", description="Train time-series networks and measure their layers' geometry."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    run = commands.add_parser(
        "run",
        help="train and measure a model",
        epilog=_RUN_EXAMPLES,
        formatter_class=RawDescriptionHelpFormatter,
    )
    run.add_argument("settings", nargs="*", metavar="key=value", help="conf=RECIPE, and overrides")
    run.set_defaults(command=_run)

    commands.add_parser("list", help="show recipes, models and data sets").set_defaults(
        command=_list
    )

    report = commands.add_parser("report", help="write a run's report.html again")
    report.add_argument("folder", type=Path, metavar="RUN")
    report.set_defaults(command=_report)
    return parser


def _run(options: Namespace) -> int:
    from tsrep.runs.config import load_config

    config = load_config(options.settings)

    from lightning.pytorch.utilities.exceptions import SIGTERMException

    from tsrep.reports.terminal import print_results
    from tsrep.runs.runner import run

    console = _console()
    try:
        folder = run(config, console)
    except SIGTERMException:  # which would exit with status 0
        return 128 + SIGTERM
    print_results(folder, console)
    summary = folder.read_summary()
    if summary["status"] == "diverged":
        print(f"tsrep: Diverged in epoch {summary['epochs']}. Lower optim.lr.", file=sys.stderr)
        return 1
    return 0


def _list(options: Namespace) -> int:
    from tsrep.data.catalogue import NAMES
    from tsrep.registry import MODELS
    from tsrep.runs.recipes import bundled_recipes

    known: dict[str, Iterable[str]] = {
        "Recipes (conf=)": bundled_recipes(),
        "Models": MODELS,
        "Data sets (data.name=)": NAMES,
    }
    for title, names in known.items():
        print(title, *names, sep="\n  ")
    return 0


def _report(options: Namespace) -> int:
    from tsrep.folder import RunFolder
    from tsrep.reports.page import write_report

    folder = RunFolder(options.folder)
    write_report(folder)
    print(folder.report)
    return 0


def _console() -> Console:
    # Paths and names are the user's text, not markup.
    return Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
