"""Numbers as people write them: `1.234,5`, `$212.69`, `(0.5)`, `105.76K`."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_MISSING = r"(?i)^(|-+|—|–|\.|nan?|n/a|n\.a\.|<na>|null|none|#n/a|#nv)$"  # noqa: RUF001
# A currency's code stands apart from the figures, unlike the letters of a ticker such as ESH4.
_UNIT = r"[A-Z]{0,2}[$€£¥₹₩₽₺¢]|\b[A-Z]{3,4}\b|zł|kr|Kč|円|元|%"
_NUMBER = re.compile(
    rf"[-+−(]?({_UNIT})?\s?[-−]?[.,]?\d[\d.,'’\s]*"  # noqa: RUF001
    rf"([eE][-+]?\d+)?[kKMB]?\s?({_UNIT})?[-)]?"
)
_MULTIPLIERS = {"K": "e3", "k": "e3", "M": "e6", "B": "e9"}
_OTHER_MARK = {".": ",", ",": "."}


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip(' "')))


def is_missing(cell: str) -> bool:
    return bool(re.match(_MISSING, cell))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark that the cells show, which `1,234` alone does not."""
    text = "\n".join(cells)

    def evidence(mark: str) -> int:
        point, group = re.escape(mark), re.escape(_OTHER_MARK[mark])
        signs = (
            rf"{point}(\d\d?|\d{{4,}})(?![\d.,])",  # not three digits after it
            rf"(?<![\d.,])(0|\d{{4,}}){point}\d",  # no group could come before it
            rf"{group}\d{{3}}{point}\d|{group}\d{{2,3}}{group}\d{{3}}",  # the other mark groups
        )
        # From 998 to 1,002 is a small step only if the mark groups thousands.
        crosses = all(
            re.search(rf"(?m)^{form}$", text) for form in (r"\d{3}", rf"\d{group}\d{{3}}")
        )
        return len(re.findall("|".join(signs), text)) + crosses

    points, commas = evidence("."), evidence(",")
    return None if points == commas else "." if points > commas else ","


def parse_numbers(cells: pa.ChunkedArray, mark: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the values, NaN where there is none, and a mask of the cells that are no numbers."""
    if mark == "." or pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
        try:
            values = cells.cast(pa.float64(), safe=False).to_numpy()
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            pass
        else:
            return values, np.isinf(values)
    # Prices repeat, so each spelling is worked out once.
    spellings = cells.cast(pa.string()).fill_null("").combine_chunks().dictionary_encode()
    text = pc.utf8_trim(pc.utf8_normalize(spellings.dictionary, "NFKC"), ' \t"')
    missing = pc.match_substring_regex(text, _MISSING).to_numpy(zero_copy_only=False)
    values = _values(text, mark)
    rows = spellings.indices.to_numpy()
    return values[rows], (~np.isfinite(values) & ~missing)[rows]


def _values(text: pa.Array, mark: str) -> np.ndarray:
    point, group = re.escape(mark), f"[{_OTHER_MARK[mark]}'’ ]"  # noqa: RUF001
    for pattern, replacement in {
        "−": "-",  # noqa: RUF001
        r"^\((.*)\)$|^(.*\d)-$": r"-\1\2",
        rf"^([-+]?)(?:{_UNIT}) ?| ?(?:{_UNIT})$": r"\1",
        **{rf"(\d) ?{suffix}$": rf"\1{power}" for suffix, power in _MULTIPLIERS.items()},
    }.items():
        text = pc.replace_substring_regex(text, pattern, replacement)
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}})"
    number = rf"^[-+]?({whole}({point}\d*)?|{point}\d+)([eE][-+]?\d{{1,3}})?$"
    text = pc.if_else(pc.match_substring_regex(text, number), text, None)
    text = pc.replace_substring(pc.replace_substring_regex(text, group, ""), mark, ".")
    return text.cast(pa.float64()).to_numpy(zero_copy_only=False)
