"""Where data lives."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from shared.config.base import Model, checked_by
from shared.config.settings import Setting
from shared.config.variables import check_name


class Connection(Model):
    """Names a place that holds data: a storage container, a folder or a database."""

    storage: Setting | None = Field(default=None, repr=False)
    """An account's URL, to sign in with the app's identity, or a ${SETTING} with a connection string."""
    container: Setting | None = None
    """The container, or file system, in the storage account."""
    folder: Setting | None = None
    """A folder, relative to the configuration file."""
    database: Setting | None = Field(default=None, repr=False)
    """A sqlite:///, postgresql://, mysql:// or mssql:// URL, or a string as the Azure portal shows it."""
    ledger_schema: Annotated[str, AfterValidator(checked_by(check_name))] | None = None
    """The schema for lakeload's own tables; by default, the connection's."""

    @field_validator("*")
    @classmethod
    def _is_one_line(cls, text: str | None) -> str | None:
        if text is not None and not text.strip():
            raise ValueError("needs a value")
        if text and any(character < " " for character in text.rstrip("\n")):
            raise ValueError("holds a tab or a line break; write a value with backslashes in single quotes")
        return text and text.rstrip("\n")

    @model_validator(mode="after")
    def _names_one_place(self) -> Self:
        if sum(place is not None for place in (self.storage, self.folder, self.database)) != 1:
            raise ValueError("give exactly one of storage, folder and database")
        if (self.storage is None) != (self.container is None):
            raise ValueError("storage and container go together; give both or neither")
        return self
