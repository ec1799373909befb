"""Finds the files of a JavaScript or TypeScript module: by relative path, `tsconfig.json` or `package.json`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from driftctl.source.modules.files import Files, as_object, folders_up_to_root, join
from driftctl.system.paths import basename, folder_of

_EMITTED_SUFFIX = re.compile(r"(?:\.d)?\.[cm]?[jt]sx?$")
_MODULE_SUFFIX = re.compile(
    r"(?:\.(?:d|ios|android|native|web|svelte|css))?\.(?:[cm]?[jt]sx?|json|vue|svelte|astro|coffee|res|node|wasm|mdx)"
)
_CONFIG = re.compile(r"[jt]sconfig(?:\..+)?\.json")
_BUILD_FOLDER = re.compile(r"^(?:dist|build|lib|out|esm|cjs)/(?:(?:esm|cjs|types|src)/)?")
_DEPENDENCY_KEYS = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
_LOCAL_VERSIONS = ("workspace:", "file:", "link:", "portal:", "*")
_MAX_EXTENDS = 8


class ScriptPaths:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._options: dict[str, dict[str, tuple[str, Any]]] = {}

    def locate(self, importer: str, module: str) -> list[str] | None:
        """Return the module's files, an empty list if it surely does not exist, or None if that is unknown."""
        module = module.partition("?")[0]
        if module in (".", "..") or module.startswith(("./", "../")):
            path = join(folder_of(importer), module)
            is_folder = module.endswith(("/", "."))
            return self._first([path], is_folder=is_folder) if not path.startswith("..") else None
        aliased, is_only_alias = self._aliases(importer, module)
        if found := next(filter(None, map(self._at, aliased)), None):
            return found
        name = "/".join(module.split("/")[: 2 if module.startswith("@") else 1])
        version = self._declared_version(importer, name)
        if len(manifests := self._packages.get(name, [])) == 1 and self._is_linked(version, manifests[0]):
            return self._first(self._entry_points(manifests[0], module[len(name) :]))
        if version:
            return [] if version.startswith("workspace:") and not manifests and self._has_workspace(importer) else None
        return self._first(aliased) if is_only_alias else None

    def _first(self, paths: Sequence[str], *, is_folder: bool = False) -> list[str] | None:
        for path in paths:
            if found := self._at(path, is_folder=is_folder):
                return found
        # A TypeScript project often ignores every `.js` file, which does not supply a module whose source is gone.
        suffix = ".ts" if self._files.tree.files_named("tsconfig.json") else ".js"
        stems = [_EMITTED_SUFFIX.sub("", it) for it in paths]
        guesses = [it + end for it in stems for end in ("", suffix, f"/index{suffix}")]
        return None if not paths or self._files.may_exist_unlisted(*guesses) else []

    def _at(self, path: str, *, is_folder: bool = False) -> list[str]:
        stem = _EMITTED_SUFFIX.sub("", path)
        if not is_folder and stem == path and self._files.exists(path):
            return [path]
        if found := [] if is_folder else self._with_suffix(stem):
            return found
        manifest = (
            self._files.json(join(path, "package.json")) if self._files.exists(join(path, "package.json")) else {}
        )
        mains = [join(path, it) for key in ("types", "module", "main") if isinstance(it := manifest.get(key), str)]
        stems = [*(_EMITTED_SUFFIX.sub("", it) for it in mains), join(path, "index")]
        return next(filter(None, map(self._with_suffix, stems)), mains[:1])

    def _with_suffix(self, stem: str) -> list[str]:
        return [it for it in self._files.with_stem(stem) if _MODULE_SUFFIX.fullmatch(it[len(stem) :])]

    def _aliases(self, importer: str, module: str) -> tuple[list[str], bool]:
        """Return the paths that the settings map the module to, and whether it cannot be a library instead."""
        if module.startswith("#") and (manifest := self._nearest(importer, "package.json")):
            _, targets = _match(as_object(self._files.json(manifest).get("imports")), module)
            if targets:
                return [self._source_of(folder_of(manifest), it) for it in targets], True
        for options in map(self._compiler_options, self._configs(importer)):
            folder, base_url = options.get("baseUrl", ("", None))
            base = join(folder, base_url) if isinstance(base_url, str) else None
            folder, paths = options.get("paths", ("", None))
            pattern, targets = _match(as_object(paths), module)
            if targets:
                return [join(folder if base is None else base, it) for it in targets], pattern != "*"
            if base is not None and self._files.is_folder(join(base, module.partition("/")[0])):
                return [join(base, module)], "/" in module
            if base is not None and self._at(join(base, module)):
                return [join(base, module)], False
        # Bundlers and frameworks define these in code, or in a generated file.
        alias, _, rest = module.partition("/")
        if alias in ("@", "~", "$lib"):
            package = folder_of(self._nearest(importer, "package.json") or "")
            folders = ("src/lib",) if alias == "$lib" else ("src", "app", "")
            return [join(package, it, rest) for it in folders], True
        return [], False

    def _nearest(self, importer: str, name: str) -> str | None:
        return next(filter(self._files.exists, (join(it, name) for it in folders_up_to_root(importer))), None)

    def _configs(self, importer: str) -> list[str]:
        """Return the nearest configuration, and its variants beside it such as `tsconfig.app.json`."""
        for folder in folders_up_to_root(importer):
            if found := [it for it in self._files.in_folder(folder) if _CONFIG.fullmatch(basename(it))]:
                return sorted(found, key=len)
        return []

    def _compiler_options(self, path: str, depth: int = 0) -> Mapping[str, tuple[str, Any]]:
        """Return each option with the folder of the file that sets it."""
        if path not in self._options:
            config, options = self._files.json(path), dict[str, tuple[str, Any]]()
            for base in _strings(config.get("extends")) if depth < _MAX_EXTENDS else ():
                if found := next(filter(self._files.exists, self._base_configs(path, base)), None):
                    options |= self._compiler_options(found, depth + 1)
            own = as_object(config.get("compilerOptions"))
            self._options[path] = options | {key: (folder_of(path), value) for key, value in own.items()}
        return self._options[path]

    def _base_configs(self, path: str, base: str) -> Iterator[str]:
        paths = [join(folder_of(path), base)] if base.startswith(".") else []
        for name, manifests in () if paths else self._packages.items():
            paths += [join(folder_of(it), base[len(name) :]) for it in manifests if f"{base}/".startswith(f"{name}/")]
        return (it + end for it in paths for end in ("", ".json", "/tsconfig.json"))

    @cached_property
    def _packages(self) -> Mapping[str, list[str]]:
        """The project's `package.json` files, by the name that they declare."""
        packages = defaultdict(list)
        for path in self._files.tree.files_named("package.json"):
            if isinstance(name := self._files.json(path).get("name"), str):
                packages[name].append(path)
        return packages

    def _declared_version(self, importer: str, name: str) -> str | None:
        manifests = (self._files.json(join(it, "package.json")) for it in folders_up_to_root(importer))
        versions = (as_object(manifest.get(key)).get(name) for manifest in manifests for key in _DEPENDENCY_KEYS)
        return next((it for it in versions if isinstance(it, str)), None)

    def _is_linked(self, version: str | None, manifest: str) -> bool:
        """Whether a dependency means the project's own package, and not a published version of it."""
        if version is None or version.startswith(_LOCAL_VERSIONS):
            return True
        own = str(self._files.json(manifest).get("version"))
        fixed = re.match(r"\^((?:0\.)*\d+\.)|~(\d+\.\d+\.)", version)
        is_in_range = version.lstrip("^~") == own or bool(fixed and own.startswith(fixed[1] or fixed[2]))
        return is_in_range and self._has_workspace(manifest)

    def _has_workspace(self, path: str) -> bool:
        """Whether the path is in a workspace whose root is in the project."""
        return any(
            "workspaces" in self._files.json(join(it, "package.json"))
            or self._files.exists(join(it, "pnpm-workspace.yaml"))
            for it in folders_up_to_root(folder_of(path))
        )

    def _entry_points(self, manifest: str, subpath: str) -> list[str]:
        package, folder = self._files.json(manifest), folder_of(manifest)
        if exports := package.get("exports"):
            has_subpaths = any(key.startswith(".") for key in as_object(exports))
            _, targets = _match(exports if has_subpaths else {".": exports}, f".{subpath}")
        elif subpath:
            targets = [subpath[1:]]
        else:
            targets = _strings([package.get(key) for key in ("source", "types", "module", "main")]) or ["index"]
        return [self._source_of(folder, target) for target in targets]

    def _source_of(self, package: str, target: str) -> str:
        """Return the path of a package's file or, if that is built, of its likely source."""
        path = join(package, target)
        is_built = not self._at(path) and self._files.is_folder(join(package, "src"))
        return join(package, _BUILD_FOLDER.sub("src/", join(target))) if is_built else path


def _match(patterns: Mapping[str, Any], module: str) -> tuple[str, list[str]]:
    """Return the most specific key that matches, and its targets. A key may have one `*`."""
    if module in patterns:
        return module, _strings(patterns[module])
    for pattern in sorted(patterns, key=lambda it: -it.find("*")):
        prefix, star, suffix = pattern.partition("*")
        if star and module.startswith(prefix) and module[len(prefix) :].endswith(suffix):
            middle = module[len(prefix) : len(module) - len(suffix)]
            return pattern, [it.replace("*", middle) for it in _strings(patterns[pattern])]
    return "", []


def _strings(value: object) -> list[str]:
    """Return the strings in a value, through lists and the objects of conditional exports."""
    if isinstance(value, list | dict):
        return [it for item in (value.values() if isinstance(value, dict) else value) for it in _strings(item)]
    return [value] if isinstance(value, str) else []
