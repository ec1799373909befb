"""File names that are not stored, even if git does not ignore them."""

import re
from collections.abc import Callable, Iterable

from driftctl.model.steps import LINK, Skip
from driftctl.system.errors import DriftError

TEMPORARY_PREFIX = ".driftctl-tmp-"
DEFAULT_IGNORES = (
    *("node_modules/", ".venv/", "__pycache__/", ".tox/", ".nox/", ".mypy_cache/", ".pytest_cache/", ".ruff_cache/"),
    *(".hg/", ".svn/", ".jj/", ".DS_Store", f"{TEMPORARY_PREFIX}*"),
)

_MAX_PATTERN_LENGTH = 4096
_SECRET = re.compile(
    r"""/(?:
        \.env(?:\.(?![^/]*(?:example|sample|template|dist)\Z)[^/]*)?
      | [^/]*\.(?:pem|key|p12|pfx|jks|keystore|ppk|kdbx|tfstate|tfstate\.backup)
      | id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][^/.]*)? | ssh_host_[^/.]*_key
      | \.ssh/(?!config\Z|known_hosts\Z|authorized_keys\Z)[^/]*(?<!\.pub)
      | [._]netrc | \.npmrc | \.pypirc | \.pgpass | \.htpasswd | \.envrc | \.git-credentials | \.vault-token
      | \.?credentials(?:\.json)? | \.cargo/credentials\.toml | application_default_credentials\.json
      | client_secret[^/]*\.json | service[-_]?account[^/]*\.json
      | \.docker/config\.json | \.kube/config
    )\Z""",
    re.VERBOSE | re.IGNORECASE,
)
# Projects also commit harmless files under these names, so they are secret only if git does not track them.
_UNTRACKED_SECRET = re.compile(
    r""".*\.(?:env|tfvars|tfvars\.json|p8|pkcs8|pkcs12|keytab|kubeconfig|ovpn|publishsettings|secrets?)
      | \.env[-_\ ].* | .*\.env\.(?:local|dev|development|staging|prod|production)
      | \.envrc\..* | \.dev\.vars(?:\..*)? | \.flaskenv | \.Renviron | \.?kubeconfig(?:[-_.].*)?
      | (?:.*[-_.])?(?:secrets?|credentials)(?:\.[a-z]+)?\.(?:toml|ya?ml|json|ini|properties|txt|cfg|conf)
      | \.secrets | \.my(?:login)?\.cnf | \.pg_service\.conf | \.s3cfg | \.boto | \.dockercfg | \.terraformrc
      | credentials\.tfrc\.json | \.databrickscfg | \.authinfo | \.?vault[-_]pass(?:word)?(?:\.txt)?
      | (?:auth|token|kaggle|local\.settings)\.json | key(?:store)?\.properties | \.sentryclirc | rclone\.conf""",
    re.VERBOSE | re.IGNORECASE,
)
_TEMPLATE_OR_SOURCE = re.compile(
    r"""(?<![a-z])(?:example|sample|template|tmpl|tpl|dist|defaults?|schema)s?(?![a-z])
      | \.(?:[cm]?[jt]sx?|py|go|rs|rb|php|java|kt|cs|swift|c|h|cpp|sh|tf|md|rst)\Z""",
    re.VERBOSE | re.IGNORECASE,
)
_BACKUP_MARKS = re.compile(r"(?:[~#]|[-_. ](?:bak|backup|old|orig|save|copy|tmp|sw[op]|~?\d+)){1,4}\Z", re.IGNORECASE)
# What `git fsck` rejects: `.git` as Windows or macOS would read it, and git's own files as links or folders.
_IGNORED_BY_MACOS = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_DOT_GIT = re.compile(r"[/\\](?:(?:\.git|git~1)[ .]*(?:[/\\:]|\Z)|\.git(?:modules|attributes)/)", re.IGNORECASE)
_GIT_FILE = re.compile(r"/(?:\.gitmodules|gitmod~[1-4])[ .]*\Z", re.IGNORECASE)


def gitignore_matcher(patterns: Iterable[str], source: str) -> Callable[[str], bool]:
    """Return a function that tests a path against gitignore patterns. `source` names them in an error."""
    lines = list(patterns)
    if not lines:
        return lambda path: False
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(lines).match_file
    except (ValueError, re.error) as error:
        raise DriftError(f"{source} has a pattern that cannot be read: {error}") from error


def is_valid_pattern(line: str) -> bool:
    """Return whether a line is a valid pattern. git skips invalid lines too."""
    if len(line) > _MAX_PATTERN_LENGTH:
        return False
    try:
        gitignore_matcher([line], "")
    except DriftError:
        return False
    return True


def is_secret_unless_tracked(path: str) -> bool:
    """Return whether the path has one of the other usual names of a secret, or is a backup copy of any secret."""
    folder, _, name = path.rpartition("/")
    original = _BACKUP_MARKS.sub("", name).removeprefix("#")
    is_usual = _UNTRACKED_SECRET.fullmatch(original) or (original != name and _SECRET.search(f"/{folder}/{original}"))
    return bool(is_usual) and not _TEMPLATE_OR_SOURCE.search(original)


class Exclusions:
    def __init__(self, secret_patterns: Iterable[str]) -> None:
        self._matches_secret_pattern = gitignore_matcher(secret_patterns, "secrets.patterns")

    def reason(self, path: str, mode: int) -> Skip | None:
        rooted = f"/{path}"
        if _SECRET.search(rooted) or self._matches_secret_pattern(path):
            return Skip.SECRET
        if not path.isascii():
            rooted = _IGNORED_BY_MACOS.sub("", rooted)
        if _DOT_GIT.search(rooted) or (mode == LINK and _GIT_FILE.search(rooted)):
            return Skip.BAD_NAME
        return None
