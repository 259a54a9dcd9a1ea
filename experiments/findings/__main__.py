"""`python -m experiments.findings DIR`: measures a sweep again, and prints the study's tables.

They and the figure are also saved in DIR/findings. The same command continues where it stopped.
"""

import sys
from argparse import ArgumentParser
from pathlib import Path

import pandas as pd
from matplotlib import rc_context

from experiments.findings import tables
from experiments.findings.figure import overview
from tsrep.cli import main as tsrep
from tsrep.errors import UsageError
from tsrep.reports.axes import STYLE
from tsrep.reports.collection import collect
from tsrep.utils.writing import write_text

_FIXED = ("geometry.points=50000", "geometry.dim=4")
_PAPER = ("geometry.points=500000", "geometry.dim=ceil", "geometry.neighborhood=svd")
MEASUREMENTS = {
    "knn4": (*_FIXED, "geometry.neighborhood=knn"),
    "svd4": (*_FIXED, "geometry.neighborhood=svd"),
    # Ten times the cost of the others, so only for the small study's longest training.
    "paper": (*_PAPER, "runs=arm=full,*"),
}


def measured_again(root: Path, name: str) -> pd.DataFrame:
    """By run and layer, as `NAME/id`, `NAME/mapc` and so on."""
    file = root / "findings" / f"{name}.csv"
    if status := tsrep(["measure", str(root), *MEASUREMENTS[name], f"out={file}"]):
        sys.exit(status)
    return pd.read_csv(file).set_index(["run", "layer"]).add_prefix(f"{name}/")


def main(root: Path) -> None:
    collection = collect(root)
    tested = collection.tested_and_untrained
    for name in MEASUREMENTS:
        if name != "paper" or tested["run"].str.startswith("arm=full,").any():
            tested = tested.join(measured_again(root, name), on=["run", "layer"])

    results = {
        "profiles": tables.profiles(tested),
        "correlations": tables.correlations_with_error(tested),
        "settling": tables.settling(collection.geometry),
        "neighbourhoods": tables.neighbourhoods(tested),
        "thickness_knn4": tables.thickness(tested, "knn4/"),
        "left_out": pd.DataFrame({"run": collection.left_out}),
    }
    settings = (collection.folder(run).read_settings() for run in collection.runs["run"])
    if all(each["geometry.neighborhood"] == "knn" for each in settings):  # as mapc_flat's is
        results["thickness"] = tables.thickness(tested)
    for name, table in results.items():
        write_text(root / "findings" / f"{name}.csv", table.to_csv())
        print(f"\n{name}\n{'none' if table.empty else table.round(2).to_string()}")
    layers = tested.groupby("run")["layer"].transform(" ".join)
    for number, (_, rows) in enumerate(tested.groupby(["data", layers]), start=1):
        with rc_context(STYLE | {"svg.fonttype": "none"}):
            figure = overview(rows, results["settling"])
            figure.savefig(root / "findings" / f"overview{number}.svg", metadata={"Date": None})


if __name__ == "__main__":
    parser = ArgumentParser("python -m experiments.findings")
    parser.add_argument("folder", type=Path, metavar="DIR")
    try:
        main(parser.parse_args().folder)
    except UsageError as error:
        parser.error(str(error))
