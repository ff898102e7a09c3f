"""`ui`."""

from contextlib import suppress
from typing import Annotated

import typer

from shared.cli.common import DEFAULT_CONFIG, ConfigOption, say
from shared.workspace import Workspace
lazy from shared.web.local_server import LocalServer


def ui(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port; by default, a free one.")] = 0,
    config: ConfigOption = DEFAULT_CONFIG,
) -> None:
    """Serve the status page on this computer."""
    with LocalServer(Workspace.open(config), port) as server, suppress(KeyboardInterrupt):
        say(f"Open {server.link}\nPress Ctrl+C to stop.")
        server.serve_forever()
