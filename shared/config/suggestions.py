"""What the user probably meant."""

from collections.abc import Iterable
from difflib import get_close_matches


def nearest(word: str, known: Iterable[str]) -> str | None:
    """Find the known word that this one most likely misspells, if any is close."""
    by_lower_case = {name.lower(): name for name in known}
    matches = get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.65)
    return by_lower_case[matches[0]] if matches else None


def suggest(word: str, known: Iterable[str]) -> str:
    """Write the end of a message about an unknown word: the nearest known one, or the choices."""
    names = sorted(set(known))
    if match := nearest(word, names):
        return f"did you mean {match!r}?"
    if not names:
        return "none is defined"
    return "choose from " + ", ".join(names[:40]) + (" and others" if names[40:] else "")
