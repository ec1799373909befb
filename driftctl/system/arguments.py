"""Reading a command line without click, for the thin client and for hooks."""

_VALUE_OPTIONS = {"-C": "repo", "--repo": "repo", "--store": "store", "--scope": "scope"}


def parse_args(arguments: list[str]) -> tuple[list[str], dict[str, str]]:
    """Return the words that are not options, and the values of --repo, --store and --scope. Ignore the rest."""
    words, values, rest = [], {}, iter(arguments)
    for word in rest:
        name, has_value, value = word.partition("=")
        if name in _VALUE_OPTIONS:
            values[_VALUE_OPTIONS[name]] = value if has_value else next(rest, "")
        elif word.startswith("-C"):
            values["repo"] = word[2:]
        elif not word.startswith("-"):
            words.append(word)
    return words, values
