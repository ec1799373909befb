"""Finds the files of a Python module, without knowing how the project is installed or run."""

import re
import sys
from collections.abc import Set
from functools import cached_property, lru_cache

from driftctl.source.modules.files import Files, folders_up_to_root, join
from driftctl.system.paths import basename, folder_of

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
_SOURCE_FOLDERS = ("", "src", "lib", "python")
_MODULE_SUFFIXES = (".py", ".pyi", ".pyw", ".pyx", ".so", ".pyd", ".c", ".cc", ".cpp", ".rs", ".in", ".tp")
_DEPENDENCY_FILE = re.compile(
    r"pyproject\.toml|setup\.(?:py|cfg)|Pipfile|.*requirements.*\.(?:txt|in)|environment\.ya?ml"
)
_PATH_SETTINGS = (*_MANIFESTS, "pytest.ini", "tox.ini", "conftest.py", "Makefile")
_SETS_PATH = re.compile(
    r"sys\.path|(?i:python_?path)|package[-_]dir|\b(?:where|from|sources|module-root)\s*=|find_packages"
)


class PythonPaths:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._modules: dict[str, list[str]] = {}

    def locate(self, importer: str, module: str) -> list[str] | None:
        """Return the module's files, an empty list if it surely does not exist, or None if that is unknown."""
        parts = [it for it in module.split(".") if it]
        if level := len(module) - len(module.lstrip(".")):
            path = join(folder_of(importer), *[".."] * (level - 1), *parts)
            return None if path.startswith("..") else self._at(path) or self._missing([path])
        if not parts or parts[0] in sys.stdlib_module_names:
            return None
        roots = self._roots_with(parts[0], importer)
        paths = [join(root, *parts) for root in roots]
        if found := [file for path in paths for file in self._at(path) if len(parts) > 1 or self._is_regular(path)]:
            return found
        # A library, or another part of a namespace package, may have what the project lacks.
        is_closed = any(self._is_regular(join(root, parts[0])) for root in roots)
        if not is_closed and ((roots and len(parts) == 1) or self._is_dependency(parts[0], importer)):
            return None
        return self._missing(paths or [join(root, *parts) for root in self._roots(self._projects, importer)])

    def submodule(self, package_files: list[str], name: str) -> list[str] | None:
        paths = [join(folder_of(it), name) for it in package_files if basename(it).startswith("__init__.")]
        return [file for path in paths for file in self._at(path)] or self._missing(paths)

    def _at(self, path: str) -> list[str]:
        if path not in self._modules:
            self._modules[path] = self._find_at(path)
        return self._modules[path]

    def _find_at(self, path: str) -> list[str]:
        """A folder without `__init__.py` is a package too, and is given as if it had an empty one."""
        if not self._files.is_folder(folder_of(path)):
            return []
        for stem in (join(path, "__init__"), path):
            if found := [it for it in self._files.with_stem(stem) if it.endswith(_MODULE_SUFFIXES)]:
                return found
        return [join(path, "__init__.py")] if self._files.is_folder(path) else []

    def _is_regular(self, path: str) -> bool:
        return any(map(self._files.exists, self._at(path)))

    def _missing(self, paths: list[str]) -> list[str] | None:
        files = [file for path in paths for file in (f"{path}.py", f"{path}/__init__.py")]
        return None if self._files.may_exist_unlisted(*files) else []

    def _roots_with(self, top: str, importer: str) -> list[str]:
        """Return the folders that have a top-level module and may be on `sys.path`. Nearer ones hide the others."""
        own_projects = self._projects.intersection(folders_up_to_root(importer))
        for projects in (own_projects, self._projects):
            roots = [it for it in self._roots(projects, importer) if self._at(join(it, top))]
            if any(self._is_regular(join(it, top)) for it in roots):
                return roots
        configured = self._configured_roots(top, importer)
        return roots + configured if configured and not self._is_dependency(top, importer) else roots

    def _roots(self, projects: Set[str], importer: str) -> list[str]:
        """Return the folders above the importer and the source folders of the projects, except packages."""
        above = [join(folder, it) for folder in folders_up_to_root(importer) for it in ("", "src")]
        roots = dict.fromkeys([*above, *(join(folder, it) for folder in sorted(projects) for it in _SOURCE_FOLDERS)])
        return [it for it in roots if not it or not self._files.exists(join(it, "__init__.py"))]

    @cached_property
    def _projects(self) -> set[str]:
        names = (*_MANIFESTS, "manage.py", "requirements.txt")
        return {folder_of(path) for name in names for path in self._files.tree.files_named(name)}

    def _configured_roots(self, top: str, importer: str) -> list[str]:
        """Return the folders with the module that the importer or a setting names as a path, or that a script is in."""
        tree, own_text = self._files.tree, self._files.text(importer)
        endings = (f"/{top}.py", f"/{top}/__init__.py")
        folders = {
            it.removesuffix(end) for end in endings for it in tree.files_named(basename(end)) if it.endswith(end)
        }
        texts = [self._files.text(it) for it in self._nearby(importer) if basename(it) in _PATH_SETTINGS]
        texts = [it for it in (*texts, own_text) if _sets_path(it)] if folders else []
        is_script = "__main__" in own_text and not importer.endswith(f"/{top}.py")
        return [
            folder
            for folder in sorted(folders)
            if any(basename(folder) in it for it in texts) or (is_script and folder == folder_of(importer))
        ]

    def _is_dependency(self, top: str, importer: str) -> bool:
        paths = filter(_is_dependency_file, (*self._nearby(importer), *self._files.in_folder("requirements")))
        return any(_requires(self._files.text(it), top) for it in paths)

    def _nearby(self, importer: str) -> list[str]:
        return [path for folder in folders_up_to_root(importer) for path in self._files.in_folder(folder)]


@lru_cache(maxsize=64)
def _sets_path(text: str) -> bool:
    return bool(_SETS_PATH.search(text))


@lru_cache(maxsize=256)
def _requires(text: str, top: str) -> bool:
    """Whether a requirement has the name in its own, as `python-dateutil` does. A project does not need itself."""
    name = re.escape(top).replace("_", "[-_.]?")
    required = rf"""(?im)(?:^[ \t-]*|["']|egg=)(?:[\w.-]*[-_.])?(?:py)?{name}(?![a-z0-9])"""
    return bool(re.search(required, text)) and not re.search(rf"""(?im)\bname\s*=\s*["']?{name}(?:["']|\s*$)""", text)


def _is_dependency_file(path: str) -> bool:
    return bool(_DEPENDENCY_FILE.fullmatch(basename(path))) or folder_of(path) == "requirements"
