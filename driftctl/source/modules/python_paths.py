"""Finds the files of a Python module, without knowing how the project is installed or run."""

import re
import sys
from functools import cached_property

from driftctl.source.modules.files import Files, folders_up_to_root, join
from driftctl.system.paths import basename, folder_of

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
_SOURCE_FOLDERS = ("", "src", "lib", "python")
_MODULE_SUFFIXES = (".py", ".pyi", ".pyw", ".pyx", ".so", ".pyd", ".c", ".cc", ".cpp", ".rs", ".in", ".tp")
_DEPENDENCY_FILE = re.compile(
    r"pyproject\.toml|setup\.(?:py|cfg)|Pipfile|.*requirements.*\.(?:txt|in)|environment\.ya?ml"
)
_PATH_SETTINGS = (*_MANIFESTS, "pytest.ini", "tox.ini", "conftest.py", "Makefile")


class PythonPaths:
    def __init__(self, files: Files) -> None:
        self._files = files

    def locate(self, importer: str, module: str) -> list[str] | None:
        """Return the module's files, an empty list if it surely does not exist, or None if that is unknown."""
        parts = [it for it in module.split(".") if it]
        if level := len(module) - len(module.lstrip(".")):
            path = join(folder_of(importer), *[".."] * (level - 1), *parts)
            return None if path.startswith("..") else self._at(path) or self._missing([path])
        if not parts or parts[0] in sys.stdlib_module_names:
            return None
        roots = [it for it in self._roots(importer) if self._at(join(it, parts[0]))]
        paths = [join(root, *parts) for root in roots]
        if found := [file for path in paths for file in self._at(path) if len(parts) > 1 or self._is_regular(path)]:
            return found
        # A library, or another part of a namespace package, may have what the project lacks.
        is_closed = any(self._is_regular(join(root, parts[0])) for root in roots)
        if not is_closed and self._may_be_elsewhere(importer, parts, roots):
            return None
        return self._missing(paths or [join(root, *parts) for root in self._roots(importer)])

    def submodule(self, package_files: list[str], name: str) -> list[str] | None:
        paths = [join(folder_of(it), name) for it in package_files if basename(it).startswith("__init__.")]
        return [file for path in paths for file in self._at(path)] or self._missing(paths)

    def _at(self, path: str) -> list[str]:
        """A folder without `__init__.py` is a package too, and is given as if it had an empty one."""
        for stem in (join(path, "__init__"), path):
            if found := [it for it in self._files.with_stem(stem) if it.endswith(_MODULE_SUFFIXES)]:
                return found
        return [join(path, "__init__.py")] if self._files.is_folder(path) else []

    def _is_regular(self, path: str) -> bool:
        return any(map(self._files.exists, self._at(path)))

    def _missing(self, paths: list[str]) -> list[str] | None:
        files = [file for path in paths for file in (f"{path}.py", f"{path}/__init__.py")]
        return None if self._files.may_exist_unlisted(*files) else []

    def _roots(self, importer: str) -> list[str]:
        """Return the folders that may be on `sys.path` for this file: those above it, and those of each project."""
        above = [join(folder, it) for folder in folders_up_to_root(importer) for it in ("", "src")]
        roots = dict.fromkeys([*above, *self._project_roots])
        return [it for it in roots if not it or not self._files.exists(join(it, "__init__.py"))]

    @cached_property
    def _project_roots(self) -> list[str]:
        folders = {
            folder_of(path) for name in (*_MANIFESTS, "manage.py") for path in self._files.tree.files_named(name)
        }
        return [
            root
            for folder in sorted(folders)
            for it in _SOURCE_FOLDERS
            if self._files.is_folder(root := join(folder, it))
        ]

    def _may_be_elsewhere(self, importer: str, parts: list[str], roots: list[str]) -> bool:
        """Whether a dependency has the package's name, or it is in another folder that may be searched."""
        files, top = self._files, parts[0]
        if len(parts) == 1 and roots:
            return True
        nearby = [path for folder in folders_up_to_root(importer) for path in files.in_folder(folder)]
        declared = [it for it in (*nearby, *files.in_folder("requirements")) if _is_dependency_file(it)]
        name = re.compile(rf"(?<![a-z0-9])(?:py)?{re.escape(top).replace('_', '[-_.]?')}(?![a-z0-9])", re.IGNORECASE)
        if any(name.search(files.text(it)) for it in declared):
            return True
        endings = (f"/{top}.py", f"/{top}/__init__.py")
        others = [it for end in endings for it in files.tree.files_named(basename(end)) if it.endswith(end)]
        folders = {basename(it.removesuffix(end)) for it in others for end in endings if it.endswith(end)}
        settings = [files.text(it) for it in (importer, *nearby) if it == importer or basename(it) in _PATH_SETTINGS]
        return any(
            folder in text for folder in folders for text in settings if re.search(r"(?i)path|package|where", text)
        )


def _is_dependency_file(path: str) -> bool:
    return bool(_DEPENDENCY_FILE.fullmatch(basename(path))) or folder_of(path) == "requirements"
