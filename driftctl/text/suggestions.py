"""Suggesting what a mistyped word meant."""

from collections.abc import Iterable

from click import NoSuchCommand


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a sentence to append to an error message, or nothing if no choice is close."""
    close = NoSuchCommand(word, possibilities=list(choices)).possibilities
    return f" Did you mean {close[0]}?" if close else ""
