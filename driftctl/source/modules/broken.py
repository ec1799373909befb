"""Finds the references that resolved before a change and do not after it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from functools import cache

from driftctl.model.imports import BrokenReference, LostNames, Reference
from driftctl.model.source import Source
from driftctl.source.modules.go_syntax import GoSyntax
from driftctl.source.modules.python_syntax import PythonSyntax
from driftctl.source.modules.python_users import names_taken
from driftctl.source.modules.resolver import Resolution, Resolver, Status, syntax_of
from driftctl.source.modules.syntax import ModuleSyntax, has_word
from driftctl.system.paths import basename, encode, folder_of, folders_above

_NEVER_RUN = re.compile(r"(?:^|/)(?:testdata|_*fixtures_*|__testfixtures__)/")
_IGNORED_BY_GO = re.compile(r"(?:^|/)(?:testdata/|[_.]).*\.go$")
_PARENT = re.compile(rb"['\"]\.\.?(?:/\.\.)*(?:/|/index[.\w]*)?['\"]")
_MAX_NEARBY = 300
_PYTHON_SUFFIXES = (".py", ".pyi", ".pyx")


def find_broken_references(
    before: Resolver, after: Resolver, changed: Mapping[str, str | None], lost: Mapping[str, LostNames] | None = None
) -> list[BrokenReference]:
    """`changed` has the old path of each file that may have lost something, with its new path or None.

    `lost` has the results of `lost_between` that are already known.
    """
    return sorted(set(_Search(before, after, changed).run(lost or {})))


def lost_between(before: Source, after: Source) -> LostNames | None:
    """Return None unless both are modules, and no other file is needed to tell."""
    old, new = syntax_of(before), syntax_of(after)
    return _lost_names(old, new) if old and new and set(old.wildcards) <= set(new.wildcards) else None


def _lost_names(old: ModuleSyntax, new: ModuleSyntax | None, by_wildcards: Set[str] = frozenset()) -> LostNames:
    exported = old.exported - (new.exported if new else set())
    declared = old.declared - (new.declared if new else set())
    if isinstance(old, PythonSyntax) and isinstance(new, PythonSyntax):
        exported |= {it for it in old.exported if old.passes_to_wildcard(it) and not new.passes_to_wildcard(it)}
    language = "go" if isinstance(old, GoSyntax) else "python" if isinstance(old, PythonSyntax) else "script"
    return LostNames(language, exported | by_wildcards, declared | by_wildcards)


def still_broken(resolver: Resolver, paths: Sequence[str], wanted: Sequence[Sequence[str]], *, certain: bool) -> bool:
    """Whether one of the files still has one of the references, given as module and name, and it does not resolve."""
    keys = {(module, name) for module, name in wanted}
    names = {name for _, name in keys if name}
    for path in paths:
        source = resolver.files.source(path)
        if not source or not any(encode(name or module) in source.raw for module, name in keys):
            continue
        importer = resolver.syntax(path)
        for it in (*importer.imports, *(use for name in names for use in importer.uses(name))) if importer else ():
            if importer and (it.module, it.name) in keys:
                found = resolver.resolve(importer, it)
                if found.is_missing and not it.optional if certain else _may_be_missing(found):
                    return True
    return False


def _may_be_missing(found: Resolution) -> bool:
    return found.is_missing or found.status is Status.DOUBTFUL


class _Search:
    def __init__(self, before: Resolver, after: Resolver, changed: Mapping[str, str | None]) -> None:
        self._before, self._after, self._changed = before, after, changed
        self._old_paths = {new: old for old, new in changed.items() if new}
        self._names: dict[str, set[str]] = defaultdict(set)
        """The lost names to look for in each file."""
        self._importers: set[str] = set()
        """The files whose every import has to be checked."""

    def run(self, known: Mapping[str, LostNames]) -> Iterator[BrokenReference]:
        for old_path, new_path in self._changed.items():
            if new_path != old_path:
                self._importers.update(self._possible_importers(old_path), filter(None, [new_path]))
            if lost := known.get(old_path) or self._find_lost_names(old_path):
                self._add_users(old_path, lost)
        for path in sorted({*self._names, *self._importers}):
            names = self._names[path]
            is_spelled = (it == "default" or has_word(self._raw(path), it) for it in names)
            if path not in self._importers and not any(is_spelled):
                continue
            if _IGNORED_BY_GO.search(path) or not (importer := self._after.syntax(path)):
                continue
            imports = [it for it in importer.imports if path in self._importers or it.name in names]
            for reference in (*imports, *(use for name in names for use in importer.uses(name))):
                yield from self._judge(importer, reference)

    def _judge(self, importer: ModuleSyntax, reference: Reference) -> Iterator[BrokenReference]:
        old_path = self._old_paths.get(importer.path, importer.path)
        if not _may_be_missing(now := self._after.resolve(importer, reference)):
            return
        then = self._before.resolve(importer, reference, at=old_path)
        if now.status is Status.MODULE_MISSING and then.status in (Status.UNKNOWN, Status.DOUBTFUL):
            # The names of an image or a dynamic module cannot be read, but they all go with the file.
            then = self._before.resolve(importer, reference._replace(name=""), at=old_path)
        if then.status is not Status.FOUND:
            return
        origin = then.files[-1]
        suspects = [it for it in (*reversed(then.files), old_path) if it in self._changed]
        # A file that still has the name did not break the reference, if another file changed on the way to it.
        causes = [it for it in suspects if not self._still_has(it, reference)] or suspects[::-1]
        is_submodule = isinstance(importer, PythonSyntax) and _module_word(origin) == reference.name
        is_gone = now.status is Status.MODULE_MISSING or is_submodule
        if causes:
            certain = now.is_missing and not reference.optional and not _NEVER_RUN.search(importer.path)
            yield BrokenReference(importer.path, reference, origin, causes[0], is_gone, certain, tuple(now.files))

    def _still_has(self, path: str, reference: Reference) -> bool:
        if not reference.name or not (module := self._after.syntax(path)):
            return self._after.files.exists(path)
        return reference.name in (module.exported if reference.module else module.declared)

    def _find_lost_names(self, path: str) -> LostNames | None:
        if not (old := self._before.syntax(path)):
            return None
        new = self._after.syntax(path)
        wildcards = set(old.wildcards) - set(new.wildcards if new else ())
        return _lost_names(old, new, {name for it in wildcards for name in self._before.wildcard_names(old, it)})

    def _add_users(self, path: str, lost: LostNames) -> None:
        self._names[self._changed[path] or path] |= lost.declared
        if lost.language == "go":
            self._add_go_users(folder_of(path), lost.exported, lost.declared)
        elif lost.language == "python":
            self._add_python_users(path, lost.exported)
        else:
            self._add_script_users(path, lost.exported)

    def _add_go_users(self, folder: str, exported: Set[str], declared: Set[str]) -> None:
        for name in declared:
            for path in self._after.files.tree.files_with_word(name):
                if path.endswith(".go") and (folder_of(path) == folder or name in exported):
                    raw = self._raw(path)
                    if has_word(raw, name) and (folder_of(path) == folder or encode(basename(folder)) in raw):
                        self._names[path].add(name)

    def _add_python_users(self, path: str, names: Set[str]) -> None:
        """Names such as `os` are in most files, so only the files that can reach the module are read."""
        tree = self._after.files.tree
        modules = self._with_reexporters(path) if names else []
        words = {_module_word(it) for it in modules}
        packages = tuple(f"{folder_of(it)}/".lstrip("/") for it in modules if basename(it).startswith("__init__."))
        mentioning = {it for word in words for it in tree.files_with_word(word)}
        takes = cache(lambda user: names_taken(self._raw(user), words, is_in_package=user.startswith(packages)))
        for name in names:
            for user in tree.files_with_word(name):
                if (user in mentioning or user.startswith(packages)) and takes(user)(name):
                    self._names[user].add(name)

    def _with_reexporters(self, path: str) -> list[str]:
        """Return a Python module, and the modules in the folders above it that take over its names by wildcard."""
        modules = [path]
        for module in modules:
            word, folders = _module_word(module), {*folders_above(module), ""}
            pattern = re.compile(rb"%s\s+import\s+\*" % re.escape(encode(word)))
            nearby = (it for it in self._after.files.tree.files_with_word(word) if folder_of(it) in folders)
            modules += [it for it in nearby if it not in modules and pattern.search(self._raw(it))]
        return modules

    def _add_script_users(self, path: str, names: Set[str]) -> None:
        if "default" in names:
            self._importers.update(self._possible_importers(path))
        for name in names - {"default"}:
            literal = re.escape(encode(name))
            pattern = re.compile(
                rb"%s(?:(?<=\.%s)|[^}]{0,9999}\}\s*(?:from|=|:))(?:(?<=[=:m])|(?![\w$]))" % (literal, literal)
            )
            for user in self._after.files.tree.files_with_word(name):
                if has_word(raw := self._raw(user), name) and pattern.search(raw):
                    self._names[user].add(name)

    def _possible_importers(self, path: str) -> Iterator[str]:
        """Yield the files that spell the name of a module in a way that may be an import."""
        tree, word = self._after.files.tree, _module_word(path)
        if path.endswith(".go"):
            if any(it.endswith(".go") and not it.endswith("_test.go") for it in tree.files_in(folder_of(path))):
                return
            word = basename(folder_of(path))
        if basename(path).startswith("index."):
            yield from (it for it in tree.files_below(folder_of(path), _MAX_NEARBY) if _PARENT.search(self._raw(it)))
        quoted = re.compile(rb"%s(?:/index)?(?:\.[\w.]+|/)?(?:\?[\w=&]*)?['\"`]" % re.escape(encode(word)))
        for importer in tree.files_with_word(word):
            raw = self._raw(importer)
            if _is_imported(raw, word) if path.endswith(_PYTHON_SUFFIXES) else quoted.search(raw):
                yield importer

    def _raw(self, path: str) -> bytes:
        return source.raw if (source := self._after.files.source(path)) else b""


def _module_word(path: str) -> str:
    """Return the word by which other files name the module."""
    stem = basename(path).lstrip(".").partition(".")[0]
    return basename(folder_of(path)) or stem if stem in ("__init__", "index") else stem


def _is_imported(raw: bytes, word: str) -> bool:
    """Whether Python code may import a module of this name, or reach it as an attribute of its package."""
    literal = re.escape(encode(word))
    if not has_word(raw, word):
        return False
    return bool(
        re.search(rb"\.%s\b|(?:from|import)\s(?:[^\n(]|\\\r?\n)*?(?:\([^)]*?)?\b%s\b" % (literal, literal), raw)
    )
