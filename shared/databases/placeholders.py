"""Finding the `?` marks of a statement, which count only outside quotes and comments."""

import re

from shared.common.errors import LakeloadError


def scanner(*skipped: str) -> re.Pattern[str]:
    """Compile a pattern for each mark, and for each stretch of text in which a `?` is not one."""
    return re.compile("|".join([*skipped, r"/\*.*?\*/", r"\?"]), re.DOTALL)


def to_format_style(sql: str, tokens: re.Pattern[str], count: int) -> str:
    """Rewrite the statement for a driver that marks parameters with %s."""
    marks = 0

    def swap(token: re.Match[str]) -> str:
        nonlocal marks
        marks += token[0] == "?"
        return "%s" if token[0] == "?" else token[0]

    converted = tokens.sub(swap, sql.replace("%", "%%"))
    if marks != count:
        raise LakeloadError(f"the statement has {marks} ? marks outside quotes, but {count} values for them")
    return converted


def as_subquery(sql: str, tokens: re.Pattern[str]) -> str:
    """Give the statement without its closing semicolon, ready to stand in brackets."""
    masked = tokens.sub(
        lambda token: (" " if token[0].startswith(("--", "/*", "#")) else "x") * len(token[0]), sql
    )
    return sql[: len(masked.rstrip("; \t\r\n"))]
