"""The hash by which GitHub's code scanning follows an alert from one commit to the next.

It comes from the text at the finding's line. A SARIF result's other fingerprint, `driftctl/v1`, comes from its rule,
path and function.
"""

import re
import struct
from functools import reduce

_WINDOW, _BASE, _END_OF_FILE = 100, 37, 0xFFFF


def line_hash(text: str, line: int) -> str | None:
    """Return the `primaryLocationLineHash` of a line, counted from 1, or None if there is no such line.

    It covers the next 100 UTF-16 units that are not spaces or tabs, and numbers equal runs in order. GitHub's upload
    action computes the same value, and warns of any other.
    """
    raw = re.sub(r"[ \t]+", "", re.sub(r"\r\n?", "\n", text)).encode("utf-16-le", errors="surrogatepass")
    units = (*struct.unpack(f"<{len(raw) // 2}H", raw), _END_OF_FILE, *[0] * _WINDOW)
    starts = [0, *(index + 1 for index, unit in enumerate(units) if unit == ord("\n"))]
    if line > len(starts):
        return None
    windows = [units[start : start + _WINDOW] for start in starts[:line]]
    value = reduce(lambda total, unit: (total * _BASE + unit) % 2**64, windows[-1], 0)
    return f"{value:x}:{windows.count(windows[-1])}"
