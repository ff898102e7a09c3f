"""The spellings of dates and times, as patterns whose groups name the parts."""

import re
from functools import lru_cache

_MONTHS = (
    "january jan januar jänner janvier janv enero ene januari gennaio gen janeiro",
    "february feb februar février févr febrero februari febbraio fevereiro fev",
    "march mar märz mär mrz mars marzo maart mrt março",
    "april apr avril avr abril abr aprile",
    "may mai mayo mei maggio mag maio",
    "june jun juni juin junio giugno giu junho",
    "july jul juli juillet juil julio luglio lug julho",
    "august aug août agosto ago augustus",
    "september sep sept septembre septiembre settembre set setembro",
    "october oct oktober okt octobre octubre ottobre ott outubro out",
    "november nov novembre noviembre novembro",
    "december dec dezember dez décembre déc diciembre dic dicembre dezembro",
)
MONTH_NUMBERS = {name: number for number, names in enumerate(_MONTHS, 1) for name in names.split()}

_GAP = "[ \u00a0\u202f]"
_YEAR, _SHORT_YEAR = "(?P<year>[0-9]{4})", "(?P<short_year>[0-9]{2})"
_MONTH, _DAY = "(?P<month>[0-9]{1,2})", "(?P<day>[0-9]{1,2})"
_NAME = r"(?P<month_name>[a-zà-ÿ]{3,10})\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? )?"
_ORDINAL = rf"{_DAY}(?:st|nd|rd|th|\.)?"
_HALF = r"(?P<half>[ap])\.?m\.?"
_ZONE = "(?P<zone>z|utc|gmt|[-+][0-9]{2}(?::?[0-9]{2})?)"
_CLOCK = (
    "(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]{1,9})0*)?)?"
    f"(?:{_GAP}?{_HALF})?"
)
_THEN_TIME = f"(?:(?:t|,?{_GAP}+){_CLOCK}(?: ?{_ZONE})?)?"
# `either` marks a day and month that may be the other way round, and `vague` a year without its century.
_DATES = (
    f"{_YEAR}-{_MONTH}-{_DAY}",
    f"{_YEAR}/{_MONTH}/{_DAY}",
    rf"{_YEAR}\.(?P<month>[0-9]{{2}})\.(?P<day>[0-9]{{2}})",
    *(f"{_DAY}(?P<either>{mark}){_MONTH}{mark}{_YEAR}" for mark in ("/", "-", r"\. ?")),
    f"{_WEEKDAY}{_ORDINAL}(?:[-/ ]| de )?{_NAME}(?:[-/ ]|, | de )?{_YEAR}",
    f"{_WEEKDAY}{_NAME}[-/ ] ?{_ORDINAL}(?:[-/ ]|, ?){_YEAR}",
    f"{_YEAR}[-/ ]{_NAME}[-/ ]{_DAY}",
    f"{_DAY}(?P<either>/){_MONTH}(?P<vague>/){_SHORT_YEAR}",
    rf"(?P<day>[0-9]{{2}})(?P<either>\.)(?P<month>[0-9]{{2}})(?P<vague>\.){_SHORT_YEAR}",
    f"{_DAY}[-/ ]{_NAME}(?P<vague>[-/ ]){_SHORT_YEAR}",
)
# Only a column that is known to hold dates reads 20260403 as one.
_COMPACT = "(?P<year>[0-9]{4})(?P<month>[0-9]{2})(?P<day>[0-9]{2})"

_DIRECTIVES = {
    "Y": _YEAR,
    "y": _SHORT_YEAR,
    "m": _MONTH,
    "d": _DAY,
    "b": _NAME,
    "B": _NAME,
    "a": r"[a-zà-ÿ]+\.?",
    "A": "[a-zà-ÿ]+",
    "H": "(?P<hour>[0-9]{1,2})",
    "I": "(?P<hour>[0-9]{1,2})",
    "M": "(?P<minute>[0-9]{1,2})",
    "S": "(?P<second>[0-9]{1,2})",
    "f": "(?P<fraction>[0-9]{1,9})",
    "p": _HALF,
    "z": _ZONE,
    "Z": "(?P<zone>utc|gmt)",
    "%": "%",
}


def _from_format(format: str) -> str:
    pieces = re.findall("%.|.", format)
    pattern = ""
    for before, piece, after in zip(["", *pieces], pieces, [*pieces[1:], ""], strict=False):
        if len(piece) == 1:
            pattern += f"{_GAP}+" if piece == " " else re.escape(piece)
        elif {before, after} & {"%Y", "%y", "%m", "%d", "%H", "%I", "%M", "%S"}:
            # With nothing between the parts, 2026111 could be January or November.
            pattern += _DIRECTIVES[piece[1]].replace("{1,2}", "{2}")
        else:
            pattern += _DIRECTIVES[piece[1]]
    return pattern if "<hour>" in pattern else pattern + _THEN_TIME


@lru_cache(maxsize=64)
def date_patterns(formats: tuple[str, ...], compact: bool) -> tuple[str, ...]:
    """Give the regular expressions for dates. The first to match decides, so the user's come first."""
    own = [pattern for pattern in map(_from_format, formats) if "year>" in pattern]
    usual = [date + _THEN_TIME for date in (*_DATES, *[_COMPACT] * compact)]
    return tuple(f"(?i:{pattern})" for pattern in own + usual)


@lru_cache(maxsize=64)
def time_patterns(formats: tuple[str, ...]) -> tuple[str, ...]:
    """Give the regular expressions for times of day, with the user's own formats first."""
    own = [
        pattern
        for pattern in map(_from_format, formats)
        if "year>" not in pattern and "<zone>" not in pattern
    ]
    return tuple(f"(?i:{pattern})" for pattern in (*own, _CLOCK))


@lru_cache(maxsize=64)
def any_of(patterns: tuple[str, ...]) -> str:
    """Join patterns into one that matches any of them, without their named groups."""
    return re.sub(r"\?P<\w+>", "?:", "|".join(patterns))
