"""Paths are bytes. In memory they are UTF-8 text with surrogate escapes, whatever the locale."""

from collections.abc import Collection, Iterator, Sequence


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def decode(raw: bytes) -> str:
    return raw.decode("utf-8", "surrogateescape")


def basename(path: str) -> str:
    return path.rpartition("/")[2]


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def folders_above(path: str) -> Iterator[str]:
    """Yield `a/b` and then `a`, for `a/b/c`."""
    while path := folder_of(path):
        yield path


def is_within(path: str, places: Collection[str]) -> bool:
    """Return whether the path is one of the places or below one. The empty string is the root."""
    return path in places or "" in places or any(folder in places for folder in folders_above(path))


def shell_quote(word: str) -> str:
    """Quote a word for a POSIX shell, using only printable characters."""
    import shlex  # Every hook imports this module, and few print a command.

    if word.isprintable():
        return shlex.quote(word)
    if word.endswith("\n"):  # `$(...)` would strip it. A PATH may end in a slash, and means the same.
        word += "/"
    octal = "".join(chr(b) if 32 <= b < 127 and chr(b) not in "%\\'" else f"\\{b:03o}" for b in encode(word))
    return f"\"$(printf '{octal}')\""


def command_line(words: Sequence[str]) -> str:
    return " ".join([*([] if words[0] == "git" else ["driftctl"]), *map(shell_quote, words)])
