"""The pipelines that a command covers when it is given no name."""

from collections.abc import Sequence

from shared.datasets import step_datasets
from shared.workspace import Workspace


def pipeline_names(workspace: Workspace, names: Sequence[str] = (), *, tables: bool = True) -> list[str]:
    """A sequence stands for its pipelines, and a set of tables for those that its source has now.

    Without `tables`, the sets are left out, and nothing is contacted.
    """
    config = workspace.config
    database = workspace.database if tables else None
    found: list[str] = []
    for name in names or config.startable:
        if name in config.sequences:
            found += (dataset for _, dataset in step_datasets(config, name, database))
        else:
            workspace.runnable(name)
            found.append(name)
    return list(dict.fromkeys(found))
