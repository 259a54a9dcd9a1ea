"""Checks every run of a sweep, runs those that have not ended, and lists them all."""

from contextlib import closing
from dataclasses import replace

from rich.console import Console

from tsrep.config.loading import as_yaml
from tsrep.errors import UsageError
from tsrep.folder import locked
from tsrep.pipelines.sweeps.grid import Member, Sweep
from tsrep.pipelines.sweeps.launch import log_of, run_locally
from tsrep.pipelines.sweeps.slurm import run_on_slurm, slurm_options
from tsrep.reports.tables import score_cells
from tsrep.reports.terminal import rich_table
from tsrep.runs.progress import ProgressBar
from tsrep.runs.resuming import earlier_summary, has_ended
from tsrep.runs.runner import Plan, plan


def run_sweep(sweep: Sweep, console: Console) -> bool:
    """Checks and runs a sweep. Returns whether every run finished or, if only checked, passed."""
    if sweep.slurm:
        slurm_options(sweep.slurm)
    with ProgressBar(console) as bar:
        bar.begin("checking", len(sweep.members))
        plans: dict[str, Plan] = {}
        pending = []
        for member in sweep.members:
            if not _checked_and_ended(member, plans, on_cluster=bool(sweep.slurm)):
                pending.append(member)
            bar.step()

        total = len(sweep.members)
        console.print(f"{sweep.out}: {len(pending)} of {total} runs to go")
        if sweep.only_check:
            return True
        bar.begin("running", len(pending))
        with locked(sweep.out):
            if sweep.slurm:
                ending = run_on_slurm(sweep, pending)
            else:
                ending = run_locally(pending, sweep.parallel or 1)
            with closing(ending):
                for member in ending:
                    console.print(f"{_outcome(member)['status']}: {member.name}")
                    bar.step()

    rows = list(map(_outcome, sweep.members))
    console.print()
    console.print(rich_table(rows))
    for member, row in zip(sweep.members, rows, strict=True):
        if row["status"] == "failed":
            console.print(f"{member.name}: {_last_words(member)}")
    return all(row["status"] == "finished" for row in rows)


def _checked_and_ended(member: Member, plans: dict[str, Plan], *, on_cluster: bool) -> bool:
    """Checks a run, and returns whether it has ended. Its other seeds reuse the same plan."""
    config = member.config
    alike = as_yaml(replace(config, seed=0, out="."))
    try:
        if alike not in plans:
            plans[alike] = plan(config, elsewhere=on_cluster)
        config = replace(config, model=plans[alike].model)
        earlier = earlier_summary(member.folder, config, plans[alike].provenance)
        return has_ended(member.folder, config, earlier)
    except UsageError as error:
        raise UsageError(f"In the run {member.name}: {error}") from error


def _outcome(member: Member) -> dict[str, str]:
    summary = member.folder.read_summary() if member.folder.summary.exists() else {}
    status = summary.get("status", "unfinished")
    scores = list(score_cells(summary).items())[:2]
    return {
        "run": member.name,
        "status": "failed" if status == "unfinished" else status,
        "best epoch": str(summary.get("best_epoch", "")),
        **dict(scores),
    }


def _last_words(member: Member) -> str:
    """Returns the line of a failed run's log that most likely says why, and the log's path."""
    if not (log := log_of(member)).exists():
        return f"it never started. See {member.folder.path.parent / '.slurm'}"
    lines = log.read_text(encoding="utf-8", errors="replace").strip().splitlines()
    causes = [line for line in lines[-6:] if not line.startswith("To continue")]
    return f"{causes[-1] if causes else 'no output'}\n  See {log}"
