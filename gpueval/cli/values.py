"""Numbers and labels as people type them."""

import re
from argparse import ArgumentTypeError
from collections.abc import Sequence

_NEGATIVE = re.compile(r"-(\.?\d.*|inf|infinity|nan)", re.IGNORECASE)
_MEANT_AS_NUMBER = re.compile(
    r"[-+\N{MINUS SIGN}]?[\d.,' ]*\d[\d.,' ]*(e[-+]?\d+)?%?", re.IGNORECASE
)


def with_negatives_attached(words: Sequence[str]) -> list[str]:
    """argparse takes `-1e-3` or `-1,0,1` for an option, unless it is joined to its flag by `=`."""
    joined: list[str] = []
    for word in words:
        after_flag = joined and re.fullmatch(r"--[\w-]+", joined[-1]) and "--" not in joined
        if after_flag and _NEGATIVE.fullmatch(word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def comma_list(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def looks_like_a_number(text: str) -> bool:
    return bool(_MEANT_AS_NUMBER.fullmatch(text))


def number(text: str) -> float:
    try:
        return float(text.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        advice = "Write it as in 0.5 or -1e-3"
        if "," in text:
            advice = "Write one number, with a decimal point and no comma, as in 0.5"
        elif text.endswith("%"):
            advice = "Write a share, as in 0.95"
        raise ArgumentTypeError(f"{text!r} is not a number. {advice}.") from None


def whole_number(text: str) -> int:
    """Also as in 1e4 or 1000.0."""
    try:
        return int(text)
    except ValueError:
        if re.fullmatch(r"[-+]?\d{1,9}(\.0{0,2}|e\+?\d)", text, re.IGNORECASE):
            return int(float(text))
    raise ArgumentTypeError(f"{text!r} is not a whole number. Write only its digits, as in 1000.")
