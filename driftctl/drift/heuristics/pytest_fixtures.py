"""Finds the tests that still request a removed pytest fixture."""

import re
from collections.abc import Iterator
from itertools import pairwise

from driftctl.drift.heuristics.removed_function import RemovedFunction, Use
from driftctl.drift.history import History
from driftctl.model.source import Function, Source
from driftctl.system.paths import basename, folder_of, is_within

_PLUGIN_FIXTURES = re.compile(
    r"cache|cap(?:log|sys|fd).*|monkeypatch|pytestconfig|recwarn|request|tmp_?(?:path|dir).*|testdir|pytester|subtests"
    r"|(?:\w+_)?(?:mocker|event_loop\w*|client|server)|anyio_\w+|(?:transactional_)?db|rf|settings|admin_user|django_\w+"
    r"|mailoutbox|faker|freezer|benchmark|snapshot|page|browser\w*|context|base_url|\w+_mock|celery_\w+|vcr\w*|worker_id"
    r"|loop|config|fs|qapp|qtbot|selenium|driver|datadir|docker_\w+|unused_\w+|doctest_namespace|hass"
)
"""The fixtures of pytest and its common plugins, which take over when a project stops overriding them."""


def requests_of(removed: RemovedFunction, history: History) -> list[Use]:
    name = removed.name
    files = [it for it in history.files_containing_name(name) if it.language == "python"]
    requests = {
        source: lines for source in files if _sees(source, removed.path) and (lines := [*_requests(source, name)])
    }
    suppliers = [it for it in files if _may_supply(it, name)] if requests else []
    uses = []
    for source, lines in requests.items():
        if not any(_sees(source, it.path) for it in suppliers):
            certain = not _PLUGIN_FIXTURES.fullmatch(name) and not _may_get_from_library(source, history)
            uses += [Use(source.path, line, "request", certain) for line in lines]
    return uses


def _sees(source: Source, path: str) -> bool:
    """Whether a file can request the fixtures in `path`. A module that holds no tests may be loaded as a plugin."""
    if basename(path) == "conftest.py":
        return is_within(source.path, [folder_of(path)])
    return source.path == path or not (basename(path).startswith("test_") or path.endswith("_test.py"))


def _requests(source: Source, name: str) -> Iterator[int]:
    for function in source.outline.functions:
        is_called_by_pytest = function.name.startswith("test") or "fixture" in function.header
        # A decorator such as `patch` or `given` may pass arguments itself.
        decorators = function.header[: function.header.index("def")] if "def" in function.header else ()
        is_passed = name in decorators or not {"patch", "given", "parameterized", "inject"}.isdisjoint(decorators)
        if is_called_by_pytest and not is_passed and not function.nested and _has_parameter(function, name):
            yield function.start_line
    for found in re.finditer(rf"(?:usefixtures|getfixturevalue)\([^)]*['\"]{re.escape(name)}['\"]", source.text):
        if source.code.shape_of(line := source.text.count("\n", 0, found.start())):
            yield line + 1


def _has_parameter(function: Function, name: str) -> bool:
    triples = zip(function.parameters, pairwise(function.parameters[1:]), strict=False)
    return any(before in ("(", ",") and token == name and after != "=" for before, (token, after) in triples)


def _may_supply(source: Source, name: str) -> bool:
    """Whether the file defines, imports or parametrizes the name."""
    word = re.escape(name)
    if any(it.name == name and "fixture" in it.header for it in source.outline.functions):
        return True
    if re.search(rf"^{word}\b.*fixture|\bname\s*=\s*['\"]{word}['\"]|^register\(", source.text, re.MULTILINE):
        return True
    is_imported = any(name in source.code.tokens_of(line) for line in source.imports if line < len(source.lines))
    parametrized = rf"parametrize\(\s*(?:argnames\s*=\s*)?(?:['\"][\w, ]*|[(\[][^)\]]*)\b{word}\b"
    return is_imported or bool(re.search(parametrized, source.text)) or "pytest_generate_tests" in source.text


def _may_get_from_library(source: Source, history: History) -> bool:
    """Whether the file, or a `conftest.py` above it, takes fixtures from modules that it does not name them from."""
    conftests = (it for it in history.tree.files_named("conftest.py") if _sees(source, it))
    texts = [it.text for it in (source, *map(history.current_source, conftests)) if it]
    return any(
        re.search(r"\bimport \*|^pytest_plugins\b(?!.*['\"]pytester['\"][\])]?$)", it, re.MULTILINE) for it in texts
    )
