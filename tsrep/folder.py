"""The run folder's format: its one reader and writer."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tsrep.errors import UsageError

FORMAT_VERSION = 1

ESTIMATES = ("id", "id_se", "id_distinct", "mapc", "mapc_se", "mapc_flat", "curvature", "radius")
BOOKKEEPING = (
    *("windows", "points", "width", "dim", "neighbors", "skipped", "reason"),
    *("duplicates", "nonfinite", "points_distinct"),
)
_GEOMETRY_TYPES = (
    {"epoch": "int64", "layer": "str"}
    | dict.fromkeys(ESTIMATES, "float64")
    | dict.fromkeys(BOOKKEEPING, "Int64")
    | {"reason": "str"}
)


class Histograms(NamedTuple):
    """Counts of absolute principal curvatures between `edges`, by epoch and layer."""

    edges: Sequence[float]
    by_row: Mapping[tuple[int, str], Sequence[int]]


def geometry_table(rows: list[dict[str, Any]] | pd.DataFrame) -> pd.DataFrame:
    """The fixed columns, then `id_<name>` and `points_<name>` for each further estimator."""
    table = pd.DataFrame(rows)
    further = {
        column: "float64" if column.startswith("id_") else "Int64"
        for column in table.columns
        if column.startswith(("id_", "points_"))
    }
    types = _GEOMETRY_TYPES | further
    return table.reindex(columns=list(types)).astype(types)


def geometry_scalars(table: pd.DataFrame) -> dict[str, float]:
    """One epoch's numbers under the names that loggers get."""
    numbers = table.drop(columns=["epoch", "reason"]).set_index("layer").astype(float)
    return {
        f"geometry/{column}/{layer}": value
        for column in numbers
        for layer, value in numbers[column].dropna().items()
    }


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def wandb(self) -> Path:
        return self.path / "wandb"

    def checkpoint(self, name: str) -> Path:
        return self.path / "checkpoints" / f"{name}.ckpt"

    def create(self, config_yaml: str) -> None:
        """Start a run here, unless that would overwrite something."""
        names = ("metrics.csv", "geometry.csv", "curvatures.npz", "summary.json", "checkpoints")
        for file in (self.config, self.report, *(self.path / name for name in names)):
            if file.exists():
                raise UsageError(
                    f"{self.path} already holds a run ({file.name}). Set out= to a new folder."
                )
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            # Exclusive, so that of two runs starting at once only one gets the folder.
            with self.config.open("x", encoding="utf-8") as stream:
                stream.write(config_yaml)
        except OSError as error:
            raise UsageError(f"Cannot start a run in {self.path}: {error.strerror}.") from error

    def write_metrics(self, table: pd.DataFrame) -> None:
        with _replacing(self.path / "metrics.csv") as draft:
            table.to_csv(draft, index=False)

    def read_metrics(self) -> pd.DataFrame:
        return pd.read_csv(self.path / "metrics.csv")

    def write_geometry(self, table: pd.DataFrame, histograms: Histograms) -> None:
        with _replacing(self.path / "geometry.csv") as draft:
            table.to_csv(draft, index=False)
        counts = np.array(list(histograms.by_row.values()), dtype=np.int64)
        with _replacing(self.path / "curvatures.npz") as draft:
            np.savez_compressed(
                draft,
                edges=np.array(histograms.edges),
                epoch=np.array([epoch for epoch, _ in histograms.by_row], dtype=np.int64),
                layer=np.array([layer for _, layer in histograms.by_row], dtype=np.str_),
                counts=counts.reshape(-1, len(histograms.edges) - 1),
            )

    def read_geometry(self) -> pd.DataFrame:
        """Empty if the run measured nothing."""
        file = self.path / "geometry.csv"
        if not file.exists():
            return geometry_table([])
        table = pd.read_csv(
            file,
            dtype=_GEOMETRY_TYPES,
            keep_default_na=False,
            na_values=[""],
        )
        return geometry_table(table.fillna({"reason": ""}))

    def read_histograms(self) -> Histograms:
        file = self.path / "curvatures.npz"
        if not file.exists():
            return Histograms([], {})
        with np.load(file) as arrays:
            rows = zip(arrays["epoch"].tolist(), arrays["layer"].tolist(), strict=True)
            counts = dict(zip(rows, arrays["counts"].tolist(), strict=True))
            return Histograms(arrays["edges"].tolist(), counts)

    def write_summary(self, summary: Mapping[str, Any]) -> None:
        # JSON has no NaN.
        values = {
            key: None if isinstance(value, float) and not math.isfinite(value) else value
            for key, value in summary.items()
        }
        with _replacing(self.path / "summary.json") as draft:
            text = json.dumps({"format_version": FORMAT_VERSION} | values, indent=2)
            draft.write_text(text + "\n", encoding="utf-8")

    def read_summary(self) -> dict[str, Any]:
        file = self.path / "summary.json"
        if not file.is_file():
            raise UsageError(f"{self.path} is not a run folder: it has no summary.json.")
        summary = json.loads(file.read_text(encoding="utf-8"))
        if summary.get("format_version") != FORMAT_VERSION:
            raise UsageError(
                f"{self.path} has format {summary.get('format_version')}, and this tsrep reads "
                f"format {FORMAT_VERSION}. Upgrade tsrep."
            )
        return summary

    def write_report(self, html: str) -> None:
        with _replacing(self.report) as draft:
            draft.write_text(html, encoding="utf-8")


@contextmanager
def _replacing(file: Path) -> Iterator[Path]:
    """A draft to write, which then takes the file's place: no reader sees half a file."""
    draft = file.with_stem(f".{file.stem}.draft")
    try:
        yield draft
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
