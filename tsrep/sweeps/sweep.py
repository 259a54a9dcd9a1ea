"""Checks every run of a sweep, runs those that have not ended, and lists them all."""

from contextlib import closing
from dataclasses import replace

from rich.console import Console

from tsrep.errors import UsageError
from tsrep.folder import locked
from tsrep.reports.tables import score_cells
from tsrep.reports.terminal import as_table
from tsrep.runs.config import as_yaml
from tsrep.runs.progress import ProgressBar
from tsrep.runs.resuming import earlier_summary, has_ended
from tsrep.runs.runner import Plan, plan
from tsrep.sweeps.grid import Job, Sweep
from tsrep.sweeps.launch import log_of
from tsrep.sweeps.local import run_locally
from tsrep.sweeps.slurm import run_on_slurm, slurm_options


def run_sweep(sweep: Sweep, console: Console) -> bool:
    """Whether every run finished."""
    if sweep.slurm:
        slurm_options(sweep.slurm)
    with ProgressBar(console) as bar:
        bar.begin("checking", len(sweep.jobs))
        plans: dict[str, Plan] = {}
        pending = []
        for job in sweep.jobs:
            if not _checked_and_ended(job, plans, on_cluster=bool(sweep.slurm)):
                pending.append(job)
            bar.step()

        total = len(sweep.jobs)
        console.print(f"{sweep.out}: {len(pending)} of {total} runs to go")
        bar.begin("running", len(pending))
        with locked(sweep.out):
            if sweep.slurm:
                ending = run_on_slurm(sweep, pending)
            else:
                ending = run_locally(pending, sweep.parallel or 1)
            with closing(ending):
                for job in ending:
                    console.print(f"{_outcome(job)['status']}: {job.name}")
                    bar.step()

    rows = list(map(_outcome, sweep.jobs))
    console.print()
    console.print(as_table(rows))
    for job, row in zip(sweep.jobs, rows, strict=True):
        if row["status"] == "failed":
            console.print(f"{job.name}: {_last_words(job)}")
    return all(row["status"] == "finished" for row in rows)


def _checked_and_ended(job: Job, plans: dict[str, Plan], *, on_cluster: bool) -> bool:
    """Runs that differ only in their seed share a plan."""
    config = job.config
    alike = as_yaml(replace(config, seed=0, out="."))
    try:
        if alike not in plans:
            plans[alike] = plan(config, elsewhere=on_cluster)
        config = replace(config, model=plans[alike].model)
        earlier = earlier_summary(job.folder, config, plans[alike].provenance)
        return has_ended(job.folder, config, earlier)
    except UsageError as error:
        raise UsageError(f"In the run {job.name}: {error}") from error


def _outcome(job: Job) -> dict[str, str]:
    summary = job.folder.read_summary() if job.folder.summary.exists() else {}
    status = summary.get("status", "unfinished")
    scores = list(score_cells(summary).items())[:2]
    return {
        "run": job.name,
        "status": "failed" if status == "unfinished" else status,
        "best epoch": str(summary.get("best_epoch", "")),
        **dict(scores),
    }


def _last_words(job: Job) -> str:
    if not (log := log_of(job)).exists():
        return f"it never started. See {job.folder.path.parent / '.slurm'}"
    lines = log.read_text(encoding="utf-8", errors="replace").strip().splitlines()
    causes = [line for line in lines[-6:] if not line.startswith("To continue")]
    return f"{causes[-1] if causes else 'no output'}\n  See {log}"
