"""Text into text, JSON, UUID, boolean and binary columns."""

import codecs
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc
lazy import msgspec

from shared.common.columns import ColumnType
from shared.values.arrays import Faults, buffer_bytes, greatest, lost, lowered, map_distinct, only

_TRUTHS = {"true": True, "false": False}
_ALL_TRUTHS = (
    _TRUTHS | dict.fromkeys(["1", "t", "y", "yes"], True) | dict.fromkeys(["0", "f", "n", "no"], False)
)
_UUID = r"^\{?([0-9a-f]{8})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{12})\}?$"


def check_text(text: pa.Array, type: ColumnType, faults: Faults) -> pa.Array:
    """Refuse texts that are too long for the column, or hold a character that it cannot store."""
    if not type.holds_nul and b"\0" in buffer_bytes(text):
        faults.add(pc.match_substring(text, "\0"), "holds a NUL character, which this database cannot store")
    if type.codec:
        reason = f"has a character that the column's encoding, {type.codec}, lacks; use a Unicode column"
        unusual = only(text, pc.invert(pc.string_is_ascii(text)))
        faults.add(lost(unusual, _encoded_lengths(unusual, type.codec)), reason)
    # In UTF-8 a text has at least as many bytes as it has units of any other kind, bar a few rare encodings.
    if type.length is not None and (type.codec or greatest(pc.binary_length(text)) > type.length):
        unit = "bytes" if type.length_unit == "bytes" else "characters"
        reason = f"is longer than the column's {type.length} {unit}; shorten it, or widen the column"
        faults.add(pc.greater(lengths(text, type.length_unit, type.codec), type.length), reason)
    return text


def lengths(text: pa.Array, unit: str, codec: str | None = None) -> pa.Array:
    """Measure each text in characters, UTF-16 units or the bytes of an encoding."""
    if unit == "characters":
        return pc.utf8_length(text)
    if unit == "utf-16":
        characters = pc.utf8_length(text)
        if greatest(pc.subtract(pc.binary_length(text), characters)) < 3:
            return characters
        return pc.add(characters, pc.count_substring_regex(text, r"[\x{10000}-\x{10FFFF}]"))
    if not codec:
        return pc.binary_length(text)
    unusual = only(text, pc.invert(pc.string_is_ascii(text)))
    return pc.coalesce(_encoded_lengths(unusual, codec), pc.binary_length(text))


def _encoded_lengths(text: pa.Array, codec: str) -> pa.Array:
    encode = codecs.getencoder(codec)

    def length(value: str) -> int | None:
        with suppress(UnicodeError):
            return len(encode(value)[0])
        return None

    return map_distinct(text, length, pa.int32())


def check_json(text: pa.Array, type: ColumnType, known_valid: bool, faults: Faults) -> pa.Array:
    """Refuse texts that are not valid JSON, or that the column cannot store."""
    if not known_valid:
        decode = msgspec.json.Decoder(msgspec.Raw).decode

        def invalid(value: str) -> bool:
            with suppress(msgspec.DecodeError, RecursionError):
                decode(value)
                return False
            return True

        faults.add(
            map_distinct(text, invalid, pa.bool_()), "is not valid JSON; correct it, or use a text column"
        )
    if not type.holds_nul:
        escaped_nul = pc.match_substring_regex(text, r"(?:^|[^\\])(?:\\\\)*\\u0000")
        faults.add(escaped_nul, "holds a NUL character, which this database cannot store")
    return check_text(text, type, faults)


def to_uuid(text: pa.Array, faults: Faults) -> pa.Array:
    """Rewrite UUIDs in lower case with hyphens, and refuse other values."""
    text = lowered(text)
    if pc.all(pc.match_substring_regex(text, "^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$")).as_py():
        return text
    faults.add(
        pc.invert(pc.match_substring_regex(text, _UUID)), "is not a UUID; correct it, or use a text column"
    )
    return pc.replace_substring_regex(text, _UUID, r"\1-\2-\3-\4-\5")


def bare_booleans(text: pa.Array) -> pa.Array | None:
    """Cast a column of only true and false, in any letter case, or give None.

    Arrow's cast also takes 1 and 0, which their length rules out.
    """
    if pc.min(pc.binary_length(text)).as_py() >= len("true"):
        with suppress(pa.ArrowInvalid):
            return text.cast(pa.bool_())
    return None


def to_boolean(text: pa.Array, inferred: bool, faults: Faults) -> pa.Array:
    """Convert true and false, and refuse the rest. A declared column also takes 1, 0, yes, no and such."""
    truths = _TRUTHS if inferred else _ALL_TRUTHS
    place = pc.index_in(lowered(text), value_set=pa.array(list(truths), pa.string()))
    if place.null_count > text.null_count:
        reason = f"is none of {', '.join(truths)}; correct it, or list it under `null_values`"
        faults.add(lost(text, place), reason)
    return pa.array(list(truths.values()), pa.bool_()).take(place)


def from_hex(text: pa.Array, faults: Faults) -> pa.Array:
    """Decode text such as 0x1F8B to bytes, and refuse other values."""
    is_hex = pc.match_substring_regex(text, r"^(?:0[xX]|\\x)(?:[0-9a-fA-F]{2})*$")
    text = faults.drop(text, pc.invert(is_hex), "is not binary data, which is written as in 0x1F8B")
    return map_distinct(text, lambda value: bytes.fromhex(value[2:]), pa.binary())


def check_binary(values: pa.Array, type: ColumnType, faults: Faults) -> pa.Array:
    """Refuse binary values that are longer than the column."""
    if type.length is not None:
        reason = f"is longer than the column's {type.length} bytes; widen the column"
        faults.add(pc.greater(pc.binary_length(values), type.length), reason)
    return values
