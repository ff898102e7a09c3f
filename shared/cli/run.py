"""`run` and `runs`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer
lazy from rich.console import Console
lazy from rich.progress import Progress as Bar

from shared.cli.common import (
    DEFAULT_CONFIG,
    ConfigOption,
    JsonOption,
    say,
    say_json,
    say_table,
)
from shared.common.presentation import cell_text, counted
from shared.control.runs import Run, RunStatus
from shared.engine.runner import dry_run
from shared.engine.thread_runner import Progress
from shared.engine.workspace import Workspace
from shared.triggers.local_run import begin_local_run, run_to_end
lazy from shared.triggers.orchestration.flags import Flags


def run(
    names: Annotated[list[str] | None, typer.Argument(help="What to run; by default, everything.")] = None,
    plan_only: Annotated[bool, typer.Option("--dry-run", help="Show the plan, and load nothing.")] = False,
    no_wait: Annotated[bool, typer.Option("--no-wait", help="Load now, whatever `until` says.")] = False,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Run pipelines or sequences now."""
    workspace = Workspace.open(config)
    names = names or workspace.config.outermost
    for name in names:
        workspace.startable(name)
    if plan_only:
        _show_plans(workspace, names, as_json)
        return
    ended = []
    for name in names:
        begun = begin_local_run(workspace, name, waits=not no_wait)
        if begun.step and begun.status is not RunStatus.SKIPPED and not as_json:
            say(f"{name}: testing `until`; --no-wait would load at once")
        with _progress_bar(name) as progress:
            for each in run_to_end(workspace, begun, progress):
                ended.append(each)
                if not as_json:
                    say_with_steps(workspace, each)
    if as_json:
        say_json([each.as_json() for each in ended])
    if any(each.status is not RunStatus.SUCCEEDED for each in ended):
        raise typer.Exit(1)


def _show_plans(workspace: Workspace, names: list[str], as_json: bool) -> None:
    sequences = workspace.config.sequences
    of_each = (Flags(workspace, name).next_datasets() if name in sequences else [name] for name in names)
    plans = {name: dry_run(workspace, name) for datasets in of_each for name in datasets}
    if as_json:
        say_json({name: [vars(unit) for unit in units] for name, units in plans.items()})
        return
    for name, units in plans.items():
        say(f"{name}: {'would load' if units else 'nothing to load'}")
        for unit in units:
            say(f"  {unit.description}")


@contextmanager
def _progress_bar(name: str) -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    with Bar(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(name, total=None)
        yield lambda done, total, totals: bar.update(
            task, completed=done, total=total, description=f"{name}: {counted(totals.rows, 'row')}"
        )


def say_with_steps(workspace: Workspace, run: Run) -> None:
    """Print a run's result, after those of its steps if it is a sequence."""
    for step in workspace.runs.children(run.id) if run.kind == "sequence" else ():
        say_run(step)
    say_run(run)


def say_run(run: Run) -> None:
    """Print a run's status and counts, then the files that it set aside and its error."""
    if run.status is RunStatus.SKIPPED:
        say(f"{run.name}: skipped, because run {run.details.get('under_way')} is under way")
        return
    counts = [counted(run.files, "file")] if run.files else []
    counts.append(counted(run.rows, "row"))
    if run.bad_rows:
        counts.append(f"{counted(run.bad_rows, 'bad row')} in lakeload_rejects")
    if run.set_aside:
        counts.append(f"{run.set_aside:,} set aside")
    say(f"{run.name}: {run.status.replace('_', ' ')}, {', '.join(counts)}, in {cell_text(run.duration)}")
    for problem in run.details.get("set_aside", []):
        say(f"  {problem['path']}: {problem['reason']}")
    if run.error:
        say(f"  {run.error}", error=True)


def runs(
    name: Annotated[str | None, typer.Argument(help="A pipeline or sequence; by default, all.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10_000, help="How many runs to show.")] = 20,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Show the run log, newest first."""
    found = Workspace.open(config).runs.recent(name, limit)
    if as_json:
        say_json([each.as_json() for each in found])
    elif not found:
        say(f"No run of {name} is in the log." if name else "Nothing has run yet.")
    else:
        headers = ["run", "name", "trigger", "status", "window end", "took", "files", "rows", "error"]
        say_table(headers, map(_cells, found))


def _cells(run: Run) -> list[object]:
    return [
        run.id,
        run.name,
        run.trigger,
        run.status,
        run.window_end,
        run.duration,
        run.files,
        run.rows,
        run.error,
    ]
