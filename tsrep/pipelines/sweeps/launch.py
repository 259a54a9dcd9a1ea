"""What both launchers need of a run: its command and its log."""

import sys
from pathlib import Path

from tsrep.config.loading import as_yaml
from tsrep.pipelines.sweeps.grid import Member
from tsrep.utils.writing import write_text


def prepare(member: Member) -> list[str]:
    """Saves the run's recipe, and returns the command that starts or resumes it."""
    member.folder.path.mkdir(parents=True, exist_ok=True)
    recipe = member.folder.path / ".sweep.yaml"
    write_text(recipe, as_yaml(member.config))
    return [sys.executable, "-u", "-m", "tsrep", "run", f"conf={recipe}"]


def log_of(member: Member) -> Path:
    return member.folder.path / "log.txt"
