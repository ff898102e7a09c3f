"""Logs that grow and are rotated, as logrotate does it, with events for only some of the changes."""

import itertools
import random


def rotate_logs(project, seed, on_event):
    """Gives the ids that were written, a row each."""
    chance, paths, ids = random.Random(seed), ["in/log-0.csv"], range(13)
    project.write(paths[0], "id\n0\n")
    for id in ids[1:]:
        if chance.random() < 0.5:
            with (project.inbox / paths[0]).open("a") as file:
                file.write(f"{id}\n")
        else:
            paths.append(f"in/log-{len(paths)}.csv")
            for old, new in reversed(list(itertools.pairwise(paths))):
                project.rename(old, new)
            project.write(paths[0], f"id\n{id}\n")
        for path in chance.sample(paths, chance.randint(0, len(paths))):
            on_event(project, path)
    return list(ids)
