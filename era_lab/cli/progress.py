"""Shows the progress of jobs until they end."""

from collections.abc import Sequence

from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from era_lab.cli.output import console, warn
from era_lab.execution.job import Job, State

REFRESH_SECONDS = 0.1
FEW_RUNS = 100  # more are too brief for the figures of one to be read
COMPILING = "compiling (first use only)"


def follow(jobs: Sequence[Job], workers: int, stage: str = "") -> None:
    terminal = console(errors=True)
    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[ended]:,} of {task.total:,.0f} runs{task.fields[latest]}"),
        TimeElapsedColumn(),
        console=terminal,
        auto_refresh=False,
        transient=True,
        disable=not terminal.is_terminal,
    )
    total = sum(job.experiment.settings.runs for job in jobs)
    bar = progress.add_task("starting", total=total, ended=0, latest="")
    waiting, done, has_said_compiling = list(jobs), 0, terminal.is_terminal
    with progress:
        while waiting:
            waiting[0].ended.wait(REFRESH_SECONDS)
            while waiting and waiting[0].ended.is_set():
                done += waiting.pop(0).finished_runs
            current = waiting[:workers]
            is_compiling = any(job.state is State.COMPILING for job in current)
            if is_compiling and not has_said_compiling:
                warn(COMPILING)
                has_said_compiling = True
            if current and terminal.is_terminal:
                doing = COMPILING if is_compiling else f"{stage}{current[0].experiment!s:.40}"
                ended = done + sum(job.finished_runs for job in current)
                live = [run for job in current for run in job.live_runs]
                progress.update(
                    bar,
                    description=doing,
                    completed=ended + sum(run.spent for run in live),
                    ended=ended,
                    latest=f", now {live[0]}" if live and total <= FEW_RUNS else "",
                    refresh=True,
                )
