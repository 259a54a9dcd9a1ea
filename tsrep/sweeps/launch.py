"""What both launchers need of a run: its command and its log."""

import sys
from pathlib import Path

from tsrep.runs.config import as_yaml
from tsrep.sweeps.grid import Job
from tsrep.writing import write_text


def prepare(job: Job) -> list[str]:
    """Saves the job's recipe, and returns the command that starts or resumes its run."""
    job.folder.path.mkdir(parents=True, exist_ok=True)
    recipe = job.folder.path / ".sweep.yaml"
    write_text(recipe, as_yaml(job.config))
    return [sys.executable, "-u", "-m", "tsrep", "run", f"conf={recipe}"]


def log_of(job: Job) -> Path:
    return job.folder.path / "log.txt"
