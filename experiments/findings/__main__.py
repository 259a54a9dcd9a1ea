"""`python -m experiments.findings DIR` prints the study's tables for the sweep in DIR.

They and the figures are also saved in DIR/findings. A question whose arms have no runs is left out.
"""

from argparse import ArgumentParser
from pathlib import Path

from matplotlib import rc_context

from experiments.findings import figures, paper
from experiments.findings.ranking import ranking
from experiments.findings.runs import MEASURES, read_study
from experiments.findings.treatments import measured, treatments
from tsrep.errors import UsageError
from tsrep.reports.axes import STYLE
from tsrep.utils.writing import write_text


def main(root: Path) -> None:
    """Prints and saves the tables, and saves the figures."""
    study, left_out = read_study(root)
    errors = study.runs.pivot_table("test/mse", ["arm", "model"], "data", "median")
    tables, drawn = {"median_test_mse": errors}, {}
    with rc_context(STYLE | {"svg.fonttype": "none"}):
        if len((own := study.arms("horizon_.*|paper.*")).runs):
            tables |= {"1a_profiles": paper.profiles(own), "1b_errors": paper.errors(own)}
            drawn["profiles"] = figures.profiles(own)
        if len((own := study.arms("chronos")).runs):
            tables["1a_chronos"] = own.at().set_index("layer", append=True)[MEASURES]
        if len((own := study.arms("settling")).runs):
            tables["1c_settling"] = paper.settling(own)
        if len((own := study.arms("ranking_.*")).runs):
            tables["2_ranking"] = ranking(own)
            drawn["ranking"] = figures.ranking(tables["2_ranking"])
        if len((own := study.arms("treat_.*")).runs):
            own = measured(root, own)
            tables["3_treatments"] = treatments(own)
            drawn["treatments"] = figures.treatments(own)

        (root / "findings").mkdir(exist_ok=True)
        for name, table in tables.items():
            write_text(root / "findings" / f"{name}.csv", table.to_csv())
            print(f"\n{name}\n{table.to_string(float_format='{:.4g}'.format)}")
        for name, figure in drawn.items():
            figure.savefig(root / "findings" / f"study-{name}.svg", metadata={"Date": None})
    for line in left_out:
        print(f"Left out: {line}")


if __name__ == "__main__":
    parser = ArgumentParser("python -m experiments.findings")
    parser.add_argument("folder", type=Path, metavar="DIR")
    try:
        main(parser.parse_args().folder)
    except UsageError as error:
        parser.error(str(error))
