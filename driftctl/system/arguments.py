"""Reading a command line without click, for the thin client and for hooks."""

_FOLDER_OPTIONS = {"-C": "repo", "--repo": "repo", "--store": "store"}


def parse_args(arguments: list[str]) -> tuple[list[str], dict[str, str]]:
    """Return the words that are not options, and the values of --repo and --store. Other options are ignored."""
    words, folders, rest = [], {}, iter(arguments)
    for word in rest:
        name, has_value, value = word.partition("=")
        if name in _FOLDER_OPTIONS:
            folders[_FOLDER_OPTIONS[name]] = value if has_value else next(rest, "")
        elif word.startswith("-C"):
            folders["repo"] = word[2:]
        elif not word.startswith("-"):
            words.append(word)
    return words, folders
