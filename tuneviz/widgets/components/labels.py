"""Messages that were written for Python, in the words that are on screen."""

import re
from collections.abc import Mapping

from tuneviz.settings.fields import Field

_REWORDINGS = {
    r": (LogUniform|Uniform|Int)\(low=.*?\) needs": " needs",
    r": Choice\(\[.*\]\) (needs|lists)": r" \1",
    r"The ends of an Int range": "The ends of its range",
    r"search it with Int or Choice": "give it whole numbers",
    r"search it with (Uniform or )?Choice": "search it with Choices",
    r"pass method=": "choose ",
    r"\btv\.(\w+)(\(\))?": r"\1",
    r" or None, not": ", or empty, not",
    r"Pass (?=`\w+=)": "Set ",
    r"pass (?=`\w+=)": "set ",
    r", as in (?=`\w+=)": ": set ",
    r"`(\w+)=`": r"`\1`",
    r"`(\w+)=True`": r"`\1` to Yes",
    r"`(\w+)=False`": r"`\1` to No",
    r'`(\w+)=("?)([^`\n]+?)\2`': r"`\1` to `\3`",
}


def in_labels(text: str, fields: Mapping[str, Field]) -> str:
    """Return the text with each `name` of one of the fields replaced by its label."""
    for pattern, replacement in _REWORDINGS.items():
        text = re.sub(pattern, replacement, text)

    def label(match: re.Match[str]) -> str:
        return f"“{fields[match[1]].label}”" if match[1] in fields else match[0]

    return re.sub(r"`([^`\n]+)`", label, text)
