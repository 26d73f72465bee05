"""Finds the vector size of a word2vec text file that has no header, from its first lines."""

from __future__ import annotations

import re
from collections import Counter
from itertools import takewhile

SAMPLED_ROWS = 9
NUMBER = re.compile(rb"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)


def size_of_rows(lines: list[bytes]) -> int:
    """Return the most common count of numbers at the end of a line, or 0 if there are none.

    The lines vote, so that an error is reported for an odd first line, and not for those after it.
    """
    # A line that starts with white space may have an empty key and be miscounted, so it loses ties.
    ordered = sorted(filter(bytes.strip, lines), key=lambda line: line[:1].isspace())
    sizes = Counter(filter(None, map(_trailing_numbers, ordered)))
    return max(sizes, key=sizes.__getitem__, default=0)


def _trailing_numbers(line: bytes) -> int:
    """Count the numbers at the end of a line, leaving at least one field for the key."""
    return sum(1 for _ in takewhile(NUMBER.fullmatch, reversed(line.split()[1:])))


def why_not_vectors(lines: list[bytes], dim: int, is_vouched_for: bool) -> str | None:
    """Say why lines that end in `dim` numbers are some other table, or return None.

    `is_vouched_for` means that the user has said that they are vectors with no header.
    """
    rows = [fields for line in lines if len(fields := line.split()) > dim]
    keys = [b" ".join(fields[:-dim]) for fields in rows]
    are_numbers = all(NUMBER.fullmatch(key) and not key.isalpha() for key in keys)  # nan is a word
    if are_numbers and not all(float(key).is_integer() for key in keys):
        return "the file has no keys, only numbers; start each line with its key, or add a header"
    if is_vouched_for or len(rows) < 2:
        return None
    first, found = lines[0].split(), None
    counting = [b"%i" % column for column in range(dim + 1)]
    if dim > 2 and first[-dim:] in (counting[:-1], counting[1:]):
        found = "the line numbers the columns"
    elif len(first) > 2 and all(map(bytes.isdigit, first)) and int(first[1]) == dim == 2:
        found = "the line may be a header of three numbers"
    elif all(len(fields) > dim + 1 for fields in rows):
        found = "every line starts with several words, as in a file of rated pairs"
    elif dim == 1 and all(fields[-1].isdigit() for fields in rows):
        found = "every line has one whole number, as in a file of counts"
    elif are_numbers and len(set(keys)) < len(keys):
        found = "the keys are numbers that repeat, as in a list of edges or ratings"
    return found and f"{found}. If all the lines are vectors, pass no_header=True"
