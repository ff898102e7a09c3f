"""Whether the files that a pipeline wrote to a lake are still there."""

import re
from collections.abc import Iterator

from shared.lake.base import LakeFile
from shared.loads.files.contents import FileBytes
from shared.loads.files.ledger import Status
from shared.loads.lakes.destination import Destination
from shared.loads.lakes.lake_ledger import LakeLedger
from shared.loads.lakes.row_loader import LakeRowLoader
from shared.operations.verify.report import Audit, Fault


def _written(destination: Destination) -> Iterator[LakeFile]:
    return destination.lake.files(destination.template.partition("{")[0])


def audit_outputs(ledger: LakeLedger, audit: Audit, *, deep: bool) -> None:
    destination = ledger.destination
    copies = destination.sink.format == "copy"
    # The records first: then each file that they name was published before the listing.
    entries = [each for each in ledger.all_entries() if ledger.discovery.matches(each.path)]
    present = {file.path: file for file in _written(destination)}
    current = ledger.discovery.current(each.path for each in entries)
    count = 0
    for entry in entries:
        if not (content := entry.content) or not (output := content.rows_path):
            continue
        count += 1
        fix = f"`lakeload backfill {audit.name} --path PATH` writes it again"
        if (file := present.get(output) or destination.lake.stat(output)) is None:
            audit.found(Fault.OUTPUT, entry.path, f"{output} is gone from the lake; {fix}")
        elif copies and entry.path in current and entry.status is not Status.AGAIN:
            altered = deep and FileBytes(destination.lake, file).digest() != content.content_hash
            if altered or file.size != content.content_size:
                audit.found(Fault.OUTPUT, entry.path, f"{output} differs from what was copied; {fix}")
    what = ("content" if deep else "size") if copies else "presence"
    audit.checked.append(f"the {what} of each file that was written ({count:,})")
    if not copies:
        audit.unchecked.append("the rows in the files that were written")


def audit_parts(loader: LakeRowLoader, audit: Audit) -> None:
    """The parts are numbered without gaps."""
    destination = loader.destination
    audit.unchecked.append("the rows in the files that were written")
    if destination.sink.mode == "replace":
        return
    count = loader.files_written()
    part = re.compile(rf"(?:^|/)part-(\d+)-\w+\.{destination.sink.format}\Z")
    numbers = {int(found[1]) for file in _written(destination) if (found := part.search(file.path))}
    for number in range(1, count + 1):
        if number not in numbers:
            audit.found(Fault.OUTPUT, None, f"part-{number:08} is gone from {destination.sink.path}")
    audit.checked.append(f"the presence of each file that was written ({count:,})")
