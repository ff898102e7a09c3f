"""What the numbers in one column of a file have in common."""

import re
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc

from shared.common.columns import INTEGER, TEXT, ColumnType, Kind
from shared.values.arrays import among, any_true, greatest, only
from shared.values.number_spelling import Reading, digits_where, number_shapes, settled
from shared.values.spelling import Spelling
from shared.values.widening import FEWEST_WHOLE, ROOMY

_IP_ADDRESS = re.compile(r"9{1,3}(\.999){3}")
_PHONE_NUMBER = re.compile(r"9{1,3}( 999){2,}")


@dataclass
class NumberTally:
    """Collects the spellings and sizes of a column's numbers, to choose its type."""

    shapes: dict[str, tuple[Reading, ...]] = field(default_factory=dict)
    machine_readings: set[Reading] = field(default_factory=set)
    past_64_bits: bool = False
    # Of the numbers with an exponent, whose shape does not tell their size:
    sizes: set[tuple[int, int]] = field(default_factory=set)
    significant: int = 0

    def add(self, text: pa.Array, shapes: pa.Array, present: pa.Array, spelling: Spelling) -> bool:
        """Take in a batch of values, and tell whether all of them are numbers."""
        found = number_shapes(present, spelling)
        if spelling.machine:
            self.machine_readings.update(readings[0] for readings in found.values())
        else:
            self.shapes.update(found)
        sure = {shape: readings[0] for shape, readings in found.items() if not readings[0].code}
        if powers := {shape: reading for shape, reading in sure.items() if reading.exponent}:
            digits = digits_where(text, shapes, powers)
            for whole in pc.unique(digits.whole).drop_null().to_pylist():
                scales = pc.unique(only(digits.scale, pc.equal(digits.whole, whole))).drop_null()
                self.sizes.update((whole, scale) for scale in scales.to_pylist())
            self.significant = max(self.significant, greatest(digits.significant))
        whole_only = {shape: each for shape, each in sure.items() if not (each.scale or each.exponent)}
        if long := [shape for shape, reading in whole_only.items() if reading.whole == 19]:
            signed = pc.replace_substring_regex(text.filter(among(shapes, long)), "[^-0-9]", "")
            limit = pc.if_else(pc.starts_with(signed, "-"), str(-(2**63)), str(2**63 - 1))
            self.past_64_bits |= any_true(pc.greater(signed, limit))
        return len(found) == len(present)

    def settle(self, fixed: Spelling, point_is_usual: bool) -> Spelling:
        """Complete a spelling with the decimal mark and the scale that these numbers show."""
        proven = self._proven_marks()
        doubtful = "".join(shape for shape, readings in self.shapes.items() if len(readings) > 1)
        spelling = replace(
            fixed,
            # A late point changes nothing that was read before it, unless a comma was taken for the mark.
            marks=frozenset(proven or "."),
            mark=min(proven) if len(proven) == 1 else None,
            usual_point=point_is_usual and not proven and "." in doubtful and "," not in doubtful,
        )
        return replace(spelling, scale_seen=self._scale(spelling))

    def shows_decimal_commas(self, spelling: Spelling) -> bool:
        """Tell whether some number proves that the decimal mark is a comma."""
        return "," in self._proven_marks() and not self._looks_like_text(spelling)

    def has_padded_codes(self, spelling: Spelling) -> bool:
        """Tell whether some value is digits with a leading zero, such as 08123."""
        return any(reading.padded for reading in self._readings(spelling))

    def new_type(self, spelling: Spelling, not_finite: bool) -> ColumnType:
        """Choose an integer, decimal, float or text type for a new column, so that nothing is lost."""
        if self._looks_like_text(spelling):
            return TEXT
        sizes, scale = self._sizes(spelling), self._scale(spelling)
        exact = not not_finite and max((whole for whole, _ in sizes), default=0) + scale <= ROOMY
        # Noise such as 5.551115123125783e-17 would leave a decimal no room before its point.
        noisy = any(scale > ROOMY - FEWEST_WHOLE for _, scale in self.sizes)
        if (noisy or not exact) and self._fits_floats(spelling):
            return ColumnType(Kind.FLOAT)
        return self.exact_type(spelling) if exact else TEXT

    def exact_type(self, spelling: Spelling) -> ColumnType:
        """Choose the integer or decimal type for those of the numbers that any decimal can hold."""
        sizes = {size for size in self._sizes(spelling) if sum(size) <= ROOMY}
        whole, scale = map(max, zip((0, 0), *sizes, strict=True)) if sizes else (0, 0)
        if not scale and whole <= 19 and not self.past_64_bits and (19, 0) not in self.sizes:
            return INTEGER
        return ColumnType(Kind.DECIMAL, precision=ROOMY, scale=scale)

    def has_numbers(self, spelling: Spelling) -> bool:
        """Tell whether any value reads as a number rather than a code."""
        return bool(self._sizes(spelling))

    def _scale(self, spelling: Spelling) -> int:
        return max((scale for _, scale in self._sizes(spelling)), default=0)

    def _proven_marks(self) -> set[str]:
        single = (readings[0] for readings in self.shapes.values() if len(readings) == 1)
        return {reading.mark for reading in single if reading.mark}

    def _looks_like_text(self, spelling: Spelling) -> bool:
        """Whether a new column had better keep these as they are written."""
        if any(reading.code for reading in self._readings(spelling)) or len(self._proven_marks()) > 1:
            return True
        if not self.shapes:
            return False
        addresses = all(map(_IP_ADDRESS.fullmatch, self.shapes))
        phones = len(self.shapes) == 1 and all(map(_PHONE_NUMBER.fullmatch, self.shapes))
        long_ids = all(map(str.isdigit, self.shapes)) and (
            self.past_64_bits or max(map(len, self.shapes)) > 19
        )
        return long_ids or (spelling.thousands is None and (addresses or phones))

    def _fits_floats(self, spelling: Spelling) -> bool:
        plain = (reading for reading in self._readings(spelling) if not reading.exponent)
        # A float's shortest spelling has at most 17 digits, after at most six zeros.
        short = all(each.whole + each.scale <= (17 if each.whole else 23) for each in plain)
        in_range = all(whole <= 309 and scale <= 324 for whole, scale in self.sizes)
        return short and in_range and self.significant <= 17

    def _sizes(self, spelling: Spelling) -> set[tuple[int, int]]:
        """Digits before the point, and after it."""
        plain = (each for each in self._readings(spelling) if not (each.code or each.exponent))
        return self.sizes | {(each.whole, each.scale) for each in plain}

    def _readings(self, spelling: Spelling) -> list[Reading]:
        chosen = (each[0] if len(each) == 1 else settled(each, spelling) for each in self.shapes.values())
        return [*filter(None, chosen), *self.machine_readings]
