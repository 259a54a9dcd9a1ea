"""`make gpu`: the CUDA tests, the smoke recipes and the benchmarks, into one file of results.

The file is saved after every step, and a step that outlasts its share of the time is stopped.
"""

import subprocess
import sys
import time
from argparse import ArgumentParser
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch

from tsrep.cli import main as tsrep
from tsrep.config.recipes import bundled_recipes

_SECONDS = 460
_PRECISIONS = ("32-true", "bf16-mixed", "16-mixed")
# The others take minutes on the CPU, for their baselines.
_BENCHMARKS = ("backends", "curvature", "measurement", "step", "run", "scale")


class Step(NamedTuple):
    name: str
    arguments: list[str]
    """Of Python."""
    share: float
    """Of the time that is left."""


def smoke(accelerator: str) -> int:
    """Runs each smoke recipe in each precision, and returns how many failed."""
    recipes = [name for name in bundled_recipes() if name.startswith("smoke/")]
    failures = 0
    for precision in _PRECISIONS:
        with TemporaryDirectory() as scratch:
            for recipe in recipes:
                settings = [f"conf={recipe}", f"out={scratch}/{recipe}", "wandb.mode=disabled"]
                settings += [f"trainer.accelerator={accelerator}", f"trainer.precision={precision}"]
                if recipe == "smoke/embed":
                    settings.append(f"init={scratch}/smoke/classify")
                started = time.monotonic()
                with redirect_stdout(StringIO()):
                    status = tsrep(["run", *settings])
                seconds = time.monotonic() - started
                print(f"{recipe} {precision}: status {status}, {seconds:.0f} s", flush=True)
                failures += status != 0
    return failures


def run_steps(accelerator: str, out: Path) -> bool:
    smoking = f"import sys, experiments.gpu as gpu; sys.exit(gpu.smoke({accelerator!r}))"
    steps = [
        Step("CUDA tests", ["-m", "pytest", "-m", "cuda", "--tb=short", "-ra"], 0.4),
        Step("Smoke recipes", ["-c", smoking], 0.55),
        Step("Benchmarks", ["-m", "experiments.benchmarks", *_BENCHMARKS], 1),
    ]
    device = torch.cuda.get_device_name() if accelerator == "cuda" else "the CPU"
    text, passed = f"# torch {torch.__version__} on {device}\n", True
    deadline = time.monotonic() + _SECONDS
    for step in steps:
        started = time.monotonic()
        outcome, output = _run(step, step.share * (deadline - started))
        heading = f"{step.name}: {outcome}, {time.monotonic() - started:.0f} s"
        text += f"\n## {heading}\n\n```\n{output}\n```\n"
        out.write_text(text, encoding="utf-8")
        print(heading, flush=True)
        passed &= outcome == "passed"
    return passed


def _run(step: Step, seconds: float) -> tuple[str, str]:
    command = [sys.executable, "-u", *step.arguments]
    try:
        done = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=seconds, check=False
        )
    except subprocess.TimeoutExpired as error:
        return "out of time", (error.stdout or b"").decode(errors="replace")
    return "failed" if done.returncode else "passed", done.stdout.decode(errors="replace")


if __name__ == "__main__":
    parser = ArgumentParser("python -m experiments.gpu")
    parser.add_argument("out", nargs="?", type=Path, default=Path("gpu-results.md"))
    parser.add_argument("--cpu", action="store_true", help="try the steps without a GPU")
    options = parser.parse_args()
    if not (options.cpu or torch.cuda.is_available()):
        parser.error(f"torch {torch.__version__} finds no GPU.")
    all_passed = run_steps("cpu" if options.cpu else "cuda", options.out)
    print(f"Results: {options.out}")
    sys.exit(not all_passed)
