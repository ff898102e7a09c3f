"""What the models expect at a place in the file, read from their annotations."""

from dataclasses import dataclass
from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, Tag


@dataclass(frozen=True)
class _Choice:
    annotation: Any
    tag: str | None = None

    @property
    def kind(self) -> Any:
        return get_origin(self.annotation) or self.annotation


class ExpectedTypes:
    """Holds the types that one place in the file may have: one, or the members of a union."""

    def __init__(self, choices: list[_Choice]) -> None:
        self._choices = choices
        self._inside: dict[str | int | None, ExpectedTypes] = {}
        self.kinds = {choice.kind for choice in choices}
        self.fields = {name for choice in choices for name in _fields(choice.kind)}

    @classmethod
    def of(cls, annotation: Any) -> ExpectedTypes:
        """Read the types that an annotation allows."""
        return cls(_choices(annotation))

    def inside(self, key: str | int) -> ExpectedTypes:
        """Give the types expected of a mapping's value or a list's item."""
        slot = key if key in self.fields else None
        if slot not in self._inside:
            held = [_held(choice, key) for choice in self._choices]
            self._inside[slot] = ExpectedTypes([choice for choices in held for choice in choices])
        return self._inside[slot]

    def member(self, label: str | int) -> ExpectedTypes | None:
        """Find the member of a union that pydantic calls by this label in an error's location."""
        if len(self._choices) > 1:
            for choice in self._choices:
                if label in _labels(choice) or (
                    _fields(choice.kind) and f" {choice.kind.__name__}]" in str(label)
                ):
                    return ExpectedTypes([choice])
        return None


def _choices(annotation: Any, tag: str | None = None) -> list[_Choice]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _choices(arguments[0], next((mark.tag for mark in arguments if isinstance(mark, Tag)), tag))
    if origin in (Union, UnionType):
        return [choice for argument in arguments for choice in _choices(argument, tag)]
    if origin is Literal:
        return [_Choice(kind, tag) for kind in {type(value) for value in arguments}]
    return [_Choice(annotation, tag)]


@cache
def _fields(kind: Any) -> dict[str, Any]:
    if not (isinstance(kind, type) and issubclass(kind, BaseModel)):
        return {}
    return {field.alias or name: field.annotation for name, field in kind.model_fields.items()}


def _held(choice: _Choice, key: str | int) -> list[_Choice]:
    arguments = get_args(choice.annotation)
    if key in _fields(choice.kind):
        return _choices(_fields(choice.kind)[str(key)])
    if choice.kind is Any:
        return [choice]
    if arguments:
        return _choices(arguments[-1] if choice.kind is dict else arguments[0])
    return []


def _labels(choice: _Choice) -> list[Any]:
    if choice.tag:
        return [choice.tag]
    literals = [get_args(field) for field in _fields(choice.kind).values() if get_origin(field) is Literal]
    return [getattr(choice.kind, "__name__", None), *(values[0] for values in literals if len(values) == 1)]
