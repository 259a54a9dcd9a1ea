"""The `tsrep` command. Each command imports what it needs, so that help and mistakes are quick."""

import gc
import os
import re
import signal
import sys
import textwrap
import traceback
import warnings
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, NoReturn

from tsrep.api.running import load, run
from tsrep.api.session import new_console
from tsrep.config.loading import split_list, split_settings
from tsrep.errors import DivergedWarning, UsageError, check_choice, lack_behind
from tsrep.utils.interrupts import Interrupted, interruptible

if TYPE_CHECKING:
    import pandas as pd

_RUN_EXAMPLES = """\
examples:
  tsrep run conf=quickstart
  tsrep run conf=forecast/autoformer data.name=ETTh1 model.d_model=64 out=runs/a
  tsrep run conf=forecast/dlinear data.path=load.csv data.horizon=24
  tsrep run conf=pretrain/smart data.name=GunPoint out=runs/pre
  tsrep run conf=classify/tst init=runs/pre
  tsrep run out=runs/a resume=true
  tsrep run conf=forecast/patchtst --help
"""
_PREDICT_EXAMPLES = """\
example:
  tsrep predict runs/a data.path=new.csv out=result.csv
"""
_MEASURE_EXAMPLES = """\
examples:
  tsrep measure runs/a geometry.points=500000 out=result.csv
  tsrep measure runs/grid geometry.dim=4 'runs=*seed=0' out=result.csv
"""
_ACTIVATIONS_EXAMPLES = """\
examples:
  tsrep activations runs/a out=pooled.npz
  tsrep activations runs/a out=tokens.npz pool=none split=test 'geometry.layers=[encoder.*]'
"""
_COMPARE_EXAMPLES = """\
examples:
  tsrep compare runs/a runs/b out=cka.csv
  tsrep compare runs/a runs/a 'checkpoint=[0,best]' out=cka.csv

The figure is saved beside the table, as cka.pdf.
"""
_SWEEP_EXAMPLES = """\
examples:
  tsrep sweep conf=forecast/dlinear 'grid.seed=[0,1]' 'grid.data.horizon=[96,192]' out=runs/grid
  tsrep sweep 'grid.conf=[forecast/autoformer,forecast/fedformer]' slurm.time=60 out=runs/big
  tsrep sweep conf=studies/geometry sweep.check=true out=runs/study

The same command skips the runs that have ended and resumes the others.
"""


def program(arguments: Sequence[str] | None = None) -> NoReturn:
    """Runs `main` in a process of its own, and exits."""
    # torch and Lightning make a million lasting objects. Full garbage collections among them would
    # add a second to the imports, and another to the exit.
    gc.set_threshold(*gc.get_threshold()[:2], 200)
    status = main(arguments)
    gc.freeze()
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status.

    It is 0 when done, 1 if a run diverged or some of many failed, 2 for a mistake, 3 for any other
    failure, and 128 + its number after a signal.
    """
    options = _parser().parse_args(arguments)
    try:
        with interruptible(signal.SIGINT, signal.SIGTERM):
            return options.command(options)
    except UsageError as error:
        print(f"tsrep: {error}", file=sys.stderr)
        return 2
    except Interrupted as interrupted:
        print("tsrep: Interrupted.", *getattr(interrupted, "__notes__", []), file=sys.stderr)
        return 128 + interrupted.args[0]
    except KeyboardInterrupt as interrupted:
        print("tsrep: Interrupted.", *interrupted.args, file=sys.stderr)
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except Exception as error:
        if lack := lack_behind(error):
            print(f"tsrep: {lack}", *getattr(error, "__notes__", []), sep="\n", file=sys.stderr)
        else:
            traceback.print_exc()
        return 3


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="tsrep", description="Train time-series networks and measure their layers' geometry."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(
        command: Callable[[Namespace], int], purpose: str, examples: str = "", add_help: bool = True
    ) -> ArgumentParser:
        added = commands.add_parser(
            command.__name__.lstrip("_"),
            help=purpose,
            add_help=add_help,
            epilog=examples,
            formatter_class=RawDescriptionHelpFormatter,
        )
        added.set_defaults(command=command)
        return added

    training = add(_run, "train and measure a model", _RUN_EXAMPLES, add_help=False)
    training.add_argument(
        "-h", "--help", action="store_true", help="with conf=, list the recipe's keys"
    )
    training.set_defaults(print_help=training.print_help)
    training.add_argument(
        "settings", nargs="*", metavar="key=value", help="conf=RECIPE, and overrides"
    )
    for command, purpose, examples in (
        (_predict, "forecast, classify or fill in new data", _PREDICT_EXAMPLES),
        (
            _measure,
            "measure a run again, or every run below a folder",
            _MEASURE_EXAMPLES,
        ),
        (_activations, "save a run's activations", _ACTIVATIONS_EXAMPLES),
    ):
        again = add(command, purpose, examples)
        again.add_argument("folder", type=Path, metavar="RUN")
        again.add_argument("settings", nargs="*", metavar="key=value")
    comparing = add(_compare, "compare the layers of two runs or epochs by CKA", _COMPARE_EXAMPLES)
    comparing.add_argument("folders", type=Path, nargs=2, metavar="RUN")
    comparing.add_argument("settings", nargs="*", metavar="key=value")
    sweep = add(_sweep, "run a grid, here or on Slurm", _SWEEP_EXAMPLES)
    sweep.add_argument("settings", nargs="*", metavar="key=value")
    report = add(_report, "write the report on a run, or on every run below a folder")
    report.add_argument("folder", type=Path, metavar="DIR")
    report.add_argument("settings", nargs="*", metavar="key=value", help="width=INCHES")
    dashboard = add(_dashboard, "create a W&B workspace for the runs in or below a folder")
    dashboard.add_argument("folder", type=Path, metavar="DIR")
    dashboard.add_argument(
        "settings", nargs="*", metavar="key=value", help="entity=, project=, name=, out=SPEC.json"
    )
    sync = add(_sync, "send W&B what it lacks of the runs in or below a folder")
    sync.add_argument("folder", type=Path, metavar="DIR")
    sync.add_argument("settings", nargs="*", metavar="key=value", help="entity=, project=")
    add(_list, "show recipes, models and data sets")
    return parser


def _run(options: Namespace) -> int:
    settings = split_settings(options.settings)
    if options.help:
        return _explain(options, settings)
    with warnings.catch_warnings(action="ignore", category=DivergedWarning):
        summary = run(settings=settings).summary
    if summary["status"] == "diverged":
        print(f"tsrep: Diverged in epoch {summary['epochs']}. Lower optim.lr.", file=sys.stderr)
        return 1
    return 0


def _explain(options: Namespace, settings: dict[str, str]) -> int:
    from tsrep.config.explaining import keys_of

    if "conf" not in settings:
        options.print_help()
        return 0
    for key in keys_of(settings.pop("conf"), settings):
        print(f"{key.name}={key.value}" if key.value else key.name)
        for line in textwrap.wrap(key.meaning, 76):
            print(f"    {line}")
    return 0


def _predict(options: Namespace) -> int:
    settings = split_settings(options.settings)
    _deliver(load(options.folder).predict(settings=settings), settings.get("out"))
    return 0


def _measure(options: Namespace) -> int:
    from tsrep.folder import RunFolder
    from tsrep.reports.terminal import print_geometry

    console = new_console(stderr=True)
    if options.folder.is_dir() and not RunFolder(options.folder).is_run():
        from tsrep.pipelines.sweeps.measuring import measure_below

        return 0 if measure_below(options.folder, options.settings, console) else 1
    settings = split_settings(options.settings)
    table = load(options.folder).measure(settings=settings)
    print_geometry(table, table["epoch"].iloc[0], console)
    _deliver(table, settings.get("out"))
    return 0


def _activations(options: Namespace) -> int:
    settings = split_settings(options.settings)
    check_choice("pool", pool := settings.pop("pool", "mean"), ["mean", "none"])
    if not settings.get("out"):
        raise UsageError("Name the file to write with out=FILE.npz.")
    load(options.folder).activations(pool="mean" if pool == "mean" else None, settings=settings)
    print(f"Wrote {settings['out']}", file=sys.stderr)
    return 0


def _compare(options: Namespace) -> int:
    from tsrep.api.comparing import compare
    from tsrep.reports.similarity import save_cka_figure
    from tsrep.runs.request import check_out
    from tsrep.utils.writing import as_csv, write_text

    settings = split_settings(options.settings)
    chosen = settings.pop("checkpoint", "best")
    checkpoints = split_list("checkpoint", chosen) if chosen.startswith("[") else [chosen] * 2
    if len(checkpoints) != 2:
        raise UsageError("checkpoint= takes one for both runs, or one for each as [0,best].")
    first, second = map(load, options.folders)
    if out := settings.pop("out", None):
        data_files = [each.config["data.path"] for each in (first, second)]
        check_out(Path(out).expanduser(), ".csv", data_files)
    table = compare(first, second, checkpoints=checkpoints, settings=settings)
    if out:
        write_text(Path(out).expanduser(), as_csv(table.reset_index()))
        names = [f"{path}, {each}" for path, each in zip(options.folders, checkpoints, strict=True)]
        save_cka_figure(table, names, Path(out).expanduser().with_suffix(".pdf"))
    _deliver(table.reset_index(), out)
    return 0


def _sweep(options: Namespace) -> int:
    from tsrep.pipelines.sweeps.grid import read_sweep

    sweep = read_sweep(options.settings)

    from tsrep.pipelines.sweeps.sweep import run_sweep

    console = new_console()
    try:
        finished = run_sweep(sweep, console)
    except Interrupted as interrupted:
        going_on = "Slurm's jobs go on. " if sweep.slurm else ""
        interrupted.add_note(f"{going_on}The same command continues the sweep.")
        raise
    if not sweep.only_check:
        console.print(f"\nTo compare them: tsrep report {quote(str(sweep.out))}")
    return 0 if finished else 1


def _dashboard(options: Namespace) -> int:
    from tsrep.runs.dashboard import publish_dashboard

    print(publish_dashboard(options.folder, options.settings))
    return 0


def _sync(options: Namespace) -> int:
    from tsrep.runs.syncing import sync_below

    return 0 if sync_below(options.folder, options.settings, new_console()) else 1


def _list(options: Namespace) -> int:
    from tsrep.config.recipes import bundled_recipes
    from tsrep.data.cases.archive import names_below
    from tsrep.data.catalogue import NAMES, SYNTHETIC
    from tsrep.data.files import data_root
    from tsrep.registry import MODELS

    root = data_root(None)
    known: dict[str, Iterable[str]] = {
        "Recipes (conf=)": bundled_recipes(),
        "Models": MODELS,
        "Data sets to forecast (data.name=)": NAMES,
        f"Sets of separate series below {root} (data.name=)": [*names_below(root), SYNTHETIC],
    }
    for title, names in known.items():
        print(title, *names, sep="\n  ")
    return 0


def _report(options: Namespace) -> int:
    from tsrep.folder import RunFolder
    from tsrep.reports.collection import collect
    from tsrep.reports.overview import write_overview

    settings = split_settings(options.settings)
    for key in settings:
        check_choice("key", key, ["width"])
    width = _inches(settings["width"]) if settings else None
    if RunFolder(options.folder).is_run():
        if width is not None:
            raise UsageError(
                "width= is for the PDF figures of a folder of runs: name the one above."
            )
        print(load(options.folder).report())
    else:
        collection = collect(options.folder)
        for line in collection.left_out:
            print(f"Left out {line}", file=sys.stderr)
        print(write_overview(collection, width))
    return 0


def _inches(text: str) -> float:
    if not re.fullmatch(r"\d+(\.\d+)?", text):
        raise UsageError(f"width is in inches, not {text}.")
    return float(text)


def _deliver(table: "pd.DataFrame", out: str | None) -> None:
    from tsrep.utils.writing import as_csv

    if not out:
        sys.stdout.write(as_csv(table))
    else:
        print(f"Wrote {len(table):,} rows to {out}", file=sys.stderr)
