"""Removes secrets from commands and their output. When in doubt, it removes too much."""

import re
from collections.abc import Iterable, Mapping

MASK = "[redacted]"
_MIN_VALUE_LENGTH = 8
"""A shorter value of a secret variable, such as `true`, would be found in every text."""

_NAME = r"(?:token|secret|passw(?:or)?d|passphrase|credential|cookie|[_-](?:key|pass|pwd|pat|auth)(?![a-z])|apikey)"
_QUOTED = r""""[^"\n]*"|'[^'\n]*'"""
_VALUE = rf"""(?:{_QUOTED}|\\?["']?[^\s"']+)"""
# The first group of each pattern is the text that stays.
_SECRETS = (
    r"(?s)()-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END [A-Z ]*-----|\Z)",
    r"(://)[^\s/@:]*:[^\s/]+(?=@)",
    r"(://)[^\s/@:]{16,}(?=@)",
    r"""(?i)((?:authorization|cookie)["']?[:=] *["']?)[^\n"']+""",
    r"(?i)(\bbearer +)[\w.~+/=-]{6,}",
    rf"""(?i)({_NAME}[\w-]{{0,30}}\\?["']? *(?:=|:(?!:)) *){_VALUE}""",
    rf"(?i)((?<!\S)--?[\w-]{{0,30}}{_NAME}[\w-]{{0,30}} +)(?!-){_VALUE}",
    r"""((?<!\S)(?:-u *|--user[ =])["']?)[^\s:"']+:[^\s"']+""",
    rf"(\b(?:mysql\w*|mariadb|sshpass|docker login)\b[^\n|;&]{{0,200}}? -p *){_VALUE}",
    r"()\b(?:gh[pousr]_|github_pat_|gl[a-z]{2,4}-|[sr]k[-_]|xox[a-z]-|xapp-|npm_|pypi-|hf_|whsec_)[\w-]{12,}",
    r"()\b(?:(?:AKIA|ASIA)[A-Z0-9]{12,}|AIza[\w-]{20,}|(?:eyJ|ya29\.|SG\.)[\w.-]{20,})",
    rf"(?i)((?:alerts\.urls +|(?:ALERT_URLS|OTLP\w*_HEADERS)=))(?:{_QUOTED}|[^\n]+)",
    r"""(?m)^([ \t]*(?:alerts\.)?urls *= *)(?:\[[^\]]{0,200}://[^\]]*\]?|["'].*://.*)""",
    r"(hooks\.slack\.com/services/|/api/webhooks/)\S+",
)
_LONG_WORD = r"[A-Za-z0-9+/_-]{32,}"


def secret_values(environment: Mapping[str, str]) -> list[str]:
    """Return the values of secret environment variables, which catches tokens that match no known pattern."""
    urls = environment.get("DRIFTCTL_ALERT_URLS", "").split()
    return [url for url in urls if len(url) >= _MIN_VALUE_LENGTH] + [
        value
        for name, value in environment.items()
        if len(value) >= _MIN_VALUE_LENGTH and re.search(_NAME, name.lower())
    ]


def redact(text: str, known: Iterable[str] = ()) -> str:
    for value in sorted(known, key=len, reverse=True):
        text = text.replace(value, MASK)
    for pattern in _SECRETS:
        text = re.sub(pattern, rf"\1{MASK}", text)
    return re.sub(_LONG_WORD, lambda word: MASK if _looks_random(word[0]) else word[0], text)


def _looks_random(word: str) -> bool:
    """Count digits before letters. Paths and long names have few digits, mostly at the ends of words."""
    return len(re.findall(r"\d[A-Za-z]", word)) >= 3
