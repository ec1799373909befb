"""Finds the files of a Go package, through `go.mod` and `go.work`."""

import re

from driftctl.source.modules.files import Files, folders_up_to_root, join
from driftctl.system.paths import folder_of

_MODULE = re.compile(r'^\s*module\s+"?([^\s"]+)', re.MULTILINE)
_LOCAL_REPLACEMENT = re.compile(r"^\s*(?:replace\s+)?(\S+)(?:\s+v\S+)?\s*=>\s*(\.\S*)", re.MULTILINE)
_WORKSPACE_MEMBER = re.compile(r"^\s*(?:use\s+)?(\.\S*)", re.MULTILINE)
_GENERATOR_INPUTS = (".templ", ".qtpl", ".proto", ".y", ".rl", ".peg", ".tmpl")


class GoPaths:
    def __init__(self, files: Files) -> None:
        self._files = files

    def locate(self, importer: str, module: str) -> list[str] | None:
        """Return the package's files, an empty list if it surely does not exist, or None if that is unknown."""
        if (folder := self._folder(importer, module)) is None:
            return None
        if found := self.package_files(importer, folder):
            return found
        return None if self._files.may_exist_unlisted(join(folder, "a.go")) else []

    def package_files(self, importer: str, folder: str) -> list[str]:
        """Only the tests in a package's own folder see what its test files declare."""
        sees_tests = importer.endswith("_test.go") and folder_of(importer) == folder
        found = [it for it in self._files.in_folder(folder) if it.endswith((".go", *_GENERATOR_INPUTS))]
        return [it for it in found if sees_tests or not it.endswith("_test.go")]

    def _folder(self, importer: str, module: str) -> str | None:
        above = folders_up_to_root(importer)
        own = next((it for it in above if self._files.exists(join(it, "go.mod"))), None)
        if own is None:  # Without `go.mod`, a package is known only by the end of its path.
            parts = module.split("/")
            endings = ["/".join(parts[start:]) for start in range(1, len(parts))] if "." in parts[0] else []
            return next(filter(self._files.is_folder, endings), endings[0] if endings else None)
        members = [
            join(it, use) for it in above for use in _WORKSPACE_MEMBER.findall(self._files.text(join(it, "go.work")))
        ]
        manifest = self._files.text(join(own, "go.mod"))
        roots = {name: join(own, path) for name, path in _LOCAL_REPLACEMENT.findall(manifest)}
        roots |= {name: it for it in (*members, own) for name in _MODULE.findall(self._files.text(join(it, "go.mod")))}
        name = max((it for it in roots if f"{module}/".startswith(f"{it}/")), key=len, default=None)
        required = re.findall(r"(\S+)\s+v\d", manifest)
        if not name or any(len(it) > len(name) and f"{module}/".startswith(f"{it}/") for it in required):
            return None
        folder = join(roots[name], module[len(name) + 1 :])
        return None if folder.startswith("..") else folder
