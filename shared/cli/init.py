"""`init`."""

from shared.cli.common import DEFAULT_CONFIG, ConfigOption, say
from shared.common.errors import ConfigError

STARTER = """\
connections:
  inbox: {folder: ./inbox}
  warehouse: {database: "sqlite:///warehouse.db"}
  # In Azure, with the values in app settings, the environment or local.settings.json:
  # lake: {storage: "${LAKE_STORAGE}", container: lake}
  # warehouse: {database: "${WAREHOUSE}"}

pipelines:
  orders:
    source: {connection: inbox, files: "**/*.csv"}
    sink: {connection: warehouse, table: orders}
    extra_columns: {source_file: "{path}"}
    schedule: "0 * * * *"
"""


def init(config: ConfigOption = DEFAULT_CONFIG) -> None:
    """Write a starter configuration, which loads a folder into SQLite."""
    if config.exists():
        raise ConfigError(f"{config} exists already; name another file with --config")
    inbox = config.parent / "inbox"
    inbox.mkdir(parents=True, exist_ok=True)
    config.write_text(STARTER, encoding="utf-8")
    option = "" if config == DEFAULT_CONFIG else f" --config {config}"
    say(f"Wrote {config}. Put CSV files in {inbox}, then run: lakeload run{option}")
