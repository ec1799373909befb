"""Removes secrets from prompts, goals, commands and their output.

Each form of secret is a list of literal starts and a pattern for what follows. The starts are found with `str.find`,
so text without any compiles no pattern, which an agent hook has no time for. A pattern that fails reads only a
bounded stretch, and the search resumes after one that matches, so the time is linear.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, lru_cache
from zlib import crc32

from driftctl.text.phrases import truncated

MASK = "[redacted]"
_MIN_VALUE_LENGTH = 8
"""A shorter value of a secret variable, such as `true`, would be found in every text."""
_MIN_RANDOM_LENGTH = 32
_BEFORE_COMMIT = ("commit ", "revert ", "commit/", "blob/", "tree/")

_PASSWORD_NAMES = "password,passwd,passwort,passphrase,passcode,storepass,keypass,requirepass,sshpass"
_NAMES = f"{_PASSWORD_NAMES},token,secret,credential,cookie,authorization,apikey,accesskey,accountkey,privatekey"
_NAME_PARTS = ("key", "pass", "pwd", "pw", "pat", "auth")
"""These name a secret only after `_` or `-`."""
_KEYS = ",".join(f"{it} key" for it in ("api", "access", "secret", "private", "license", "encryption", "signing"))
_ALL_NAMES = ",".join((_NAMES, _KEYS, *(mark + it for it in _NAME_PARTS for mark in "_-")))
# The rest of a name, unless it makes another word (`tokenizer`), a count, or is about the secret (`token_file`).
_NAME_END = (
    r"(?<!primary.key)(?<!foreign.key)(?<!sort.key)(?<!cache.key)(?<!has_key)(?!s\W{1,3}\d+\b)"
    r"s?(?:key|value|hash|id)?(?![a-z]|(?i:[_-]?(?:file|path|dir|stdin|ur[il]|type|name|count|limit|length)\b))[\w-]{0,30}+"
)

_QUOTED = r""""[^"\n]{1,2000}+"|'[^'\n]{1,2000}+'"""
_VALUE = rf"""(?!"?\$(?:\(|\{{?[A-Z_]+\b(?!:)))({_QUOTED}|\\?["']?[^\s"']*[^\s"'`;,)])"""
_IS_QUOTED = r"""(?=["'`“‘][^\s.,;:)])"""
# Letters with digits, symbols or changes of case, unless they are a path, code or a well-known name.
_IS_RANDOM = (
    r"(?=[^\s(]{6})(?=[^\s(]{0,40}?(?:[A-Za-z]\d|\d[A-Za-z]|\d{6}|[_-]\d{3}|\w[!@#$%^&*+]+\w|[A-Za-z][!@#$%]\d"
    r"|(?:[a-z]{1,3}[A-Z]{1,2}){3}|[a-z]{18}))"
    r"(?![-./~<(]|\w{1,9}://|\S{1,80}\.[a-z]{1,4}\b(?!\S\w)|(?i:sha|base|oauth|argon|pbkdf|utf|u?int|aes|[rhe]s)-?\d)"
)
_WORD = r"[^\W\d_][a-zà-ÿ]{0,16}+(?:[-'’][a-z]{1,16}+){0,3}+"
_IS_NOT_WORD = rf"(?!{_WORD}[.,;:)`]?(?!\S))"
_IS_NOT_SENTENCE = rf"(?!{_WORD},? (?!(?:and|for|to|on|then|so|please|user\w*)\b)(?:\d{{1,9}} )?[a-z`]+(?![\w:=]))"
# `swordfish` may be a password. A short word or one with the ending of an adjective says something about a password.
_IS_NOUN = (
    r"(?<! to )(?=[a-zA-Z]{6,40}+(?:[!.,]?(?: and | for | ?$| ?\r?\n)|[!.,] ))"
    r"(?!\w+(?:ed|ing|ly|[bp]le|ive|al|[ae]nt|ous|ful|less|ry|id|ct|ure|en|wn|ong|text|ic|ete|ault)\b)"
)
_IS_NOT_KEYWORD = (
    r"(?!(?i:true|false|no|none|null|str|string|int|bool|jwt|required|option|flag|argument|parameter|is|and|or|to)"
    r"\b(?!\S\w))"
)
_IS_NOT_CALL = r"(?!(?<= )[\w.]{1,80}[(\[])"
_IS_IN_ELEMENT = r"(?=[^<\s]{1,200}</)"
_IS = r"(?: (?:for|of|to|on)(?: [\w.@'-]{1,30}){1,4}?)?(?: (?i:is|was|are|be|to|ist|lautet|-)(?: now)?:?|:)\s{1,4}"

_Span = tuple[int, int]
_Forms = tuple[tuple[str, str], ...]
"""Each form is a comma-separated list of starts, and a pattern."""

# What follows a name that is given a value, by a sign that the text must have. Without it, nothing is compiled.
_ASSIGNED = {
    "=": rf"""{_NAME_END}\\?["']?]? {{0,40}}(?:=>|:?=(?!=)) {{0,4}}{_IS_NOT_CALL}{_IS_NOT_KEYWORD}{_VALUE}""",
    ":": rf"""{_NAME_END}[\\"'*`]{{0,2}} ?:(?!:)(?:\*\*)?+[ \t]{{0,40}}+{_IS_NOT_KEYWORD}{_IS_NOT_SENTENCE}{_VALUE}""",
}
# These starts match in any case, and inside a word. The pattern's group is the secret.
_AFTER_NAME = (
    (_ALL_NAMES, rf"{_NAME_END}`?(?:{_IS}|[ \t]{{1,4}}|>){_IS_RANDOM}{_VALUE}"),
    (
        _PASSWORD_NAMES,
        rf"(?:{_IS}(?:{_IS_QUOTED}|{_IS_NOUN})|(?: N?|\(| FOR \S{{1,80}} = ){_IS_QUOTED}|>{_IS_IN_ELEMENT}){_VALUE}",
    ),
    ("authorization", r"""["']?[:=] ?["']?((?i:basic|bearer|token|digest|apikey|negotiate) [^\n"'`]+)"""),
    ("passphrase:", r" *(\w+(?: \w+){3,})"),
    ("cookie", r"""["']?[:=] ?["']?([\w.-]{1,80}=[^\n"'`]+)"""),
    ("://", r"([^\s/@:]{0,200}:[^\s/]{1,500}|[^\s/@:]{16,500})@"),
    ("hooks.slack.com/services/,/api/webhooks/,api.telegram.org/bot", r"(\S+)"),
    (
        ",".join(f"{mark}{it}=" for it in (*_NAME_PARTS, "sig", "signature", "code", "jwt", "appid") for mark in "?&"),
        r"""([^\s"'`&#]+)""",
    ),
    ("alerts.urls ,alert_urls=", rf" *({_QUOTED}|[^\n]+)"),
    ("otlp", rf"\w{{0,30}}_HEADERS=({_QUOTED}|[^\n]+)"),
    ("-----begin ", r"(?s)[A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,9}-*(.*?)(?:-----END |\Z)"),
)
_OPTIONS = ((_ALL_NAMES, rf"{_NAME_END} +(?!-){_IS_NOT_KEYWORD}{_VALUE}"),)

_ARGUMENTS = rf"""(?>{_QUOTED}|\\\n|[^\n|;&]){{0,250}}?(?<!\S)"""
_READS_STDIN = (
    r"(?:--[\w-]{0,20}(?:stdin|with-token|-fd|-file[= ]-)|sudo(?: -\w+){0,3} -\w?S|(?:ch)?passwd|secrets? |kinit|login)"
)
# What comes between a program and its secret, for options and positions whose name does not give them away.
_COMMANDS = (
    ("mysql,mariadb", rf"-p(?: +{_IS_NOT_WORD})?"),
    ("7z,7za ,rar ,unrar ", r"-h?p"),
    ("sshpass ,mongo,az login ,az acr ,az sql ,twine ,cqlsh ,cypher-shell ,cf login ,oc login ", r"-p *"),
    ("docker login ,podman login ,buildah login ,skopeo login ,registry login ,oras login ", r"-p *"),
    ("zip ,unzip ,sqlcmd ,bcp ,mosquitto_,ipmitool ,ssh-keygen ", r"-P *"),
    ("ssh-keygen ", r"-N +"),
    ("redis-cli ,valkey-cli ", r"(?:-a|(?i:auth)(?: +\w+(?= +\w))?) +"),
    ("ldap,security add-", r"-w +"),
    ("ldappasswd ,slappasswd ", r"-s +"),
    ("openssl ", r"(?:-[kK] +|passwd(?: +-\w+)* +)"),
    ("keytool ", r"-new +"),
    ("secret set ,put-parameter ", r"(?:-b|--body|--value)[ =]+"),
    ("smbclient ,rpcclient ", r"-U *[^\s%]{1,80}%"),
    ("sqlplus ,expdp ,impdp ", r"\w{1,80}/"),
    ("curl ", r"-b +"),
    ("http ,https ,lftp ", r"(?:-a +[^\s:]{1,80}:|-u +[^\s,]{1,80},)"),
    ("htpasswd ", r"-\w{0,5}b\w{0,5} +(?:[^\s|;&>]{1,200}+ +){1,5}(?![|;&>])"),
    ("add_user ,change_password ,user-secrets set ,wpa_passphrase ", r"\S{1,80} +"),
    ("vault login ,cargo login ,snyk auth ", _IS_NOT_WORD),
    ("mysqladmin ", r"password +"),
    (
        "config set ,configure set ,git config ,setx ,setenv ",
        rf"\S{{0,100}}?(?i:{_NAMES.replace(',', '|')}|[_.-]key|_auth) +",
    ),
    ("--password-stdin,--with-token,sudo ,chpasswd", r"<<< *"),
)
# These match only where a word begins.
_AFTER_WORD = (
    *((programs, rf"{_ARGUMENTS}{before}(?![-\s]|\d+:\d){_VALUE}") for programs, before in _COMMANDS),
    (
        "echo ,printf ",
        rf"""(?=[^\n|]{{1,500}}+\|(?!\|){_ARGUMENTS}{_READS_STDIN})(?:-[ne]+ |["']?%s\S{{0,9}} )?+{_VALUE}""",
    ),
    ("-u,--user ,--user=,--proxy-user ,--auth ", r""" ?["']?(?![\d$+]|\w+://)([^\s:"']{1,200}:[^\s"'`]+)"""),
    ("--from-literal", rf"""[ =]["']?[\w.-]{{1,80}}={_VALUE}"""),
    ("pass:", r"(?<=pass:)([^\s\"'`]+)"),
    ("pwd=,pass=,pw=", rf"(?!/){_VALUE}"),
    (
        "key,pass,pwd,pw,pin,login,auth",
        rf"""["']?(?:{_IS}|=|(?<=key) (?=\S{{10}})|(?<=pass) (?=[A-Za-z]))(?=["']?{_IS_RANDOM}){_VALUE}""",
    ),
    ("pwd", rf"""["']?: ?{_IS_QUOTED}{_VALUE}"""),
    ("bearer ", rf"{_IS_NOT_WORD}([\w.~+/=-]{{6,}})"),
    ("identified ", rf"(?i:with \w{{1,40}} )?(?i:by) (?:(?=['\"])|(?<=BY )|{_IS_RANDOM}){_VALUE}"),
    ("urls", r""" {0,9}= {0,9}(\[[^\]]{0,200}://[^\]]*\]?|["'].{0,200}://.*)"""),
)
# These match in their own case, and are part of the secret.
_TOKENS = (
    (
        "ghp_,gho_,ghu_,ghs_,ghr_,github_pat_,glpat-,whsec_,sk-ant-,sk-proj-,xoxb-,xoxp-,xoxa-,xoxs-,xapp-",
        r"[\w-]{12,}",
    ),
    # Ordinary names start with these too, as `hf_hub_download` does.
    (
        "sk-,sk_,rk_,rk-,npm_,pypi-,hf_,gldt-,glrt-,glptt-,glcbt-,glsa_,glc_,xoxe-,xoxr-,xoxc-,gsk_,xai-,pplx-,r8_,"
        "shpat_,shpss_,dop_v1_,dckr_pat_,lin_api_,ntn_,sbp_,tskey-,sntrys_,sq0atp-,nvapi-,GOCSPX-,PMAK-,ATATT",
        r"(?=[\w-]{0,40}?(?:[A-Z\d]|[a-z]{14}))[\w-]{12,}",
    ),
    ("AKIA,ASIA", r"[A-Z\d]{12,}"),
    ("AIza,eyJ,ya29.,SG.,hvs.,dp.pt.,dp.st.,AGE-SECRET-KEY-", r"[\w.-]{20,}"),
)
# A marker, and a pattern for what comes before it.
_BEFORE = (("@tcp(", r":([^\s:]{1,200})"), (" is my password", rf"(?<!\S){_IS_RANDOM}(\S{{1,200}})"))


def secret_values(environment: Mapping[str, str]) -> list[str]:
    """Return the values of secret environment variables, which catches tokens that match no known pattern."""
    values = [value for name, value in environment.items() if _is_secret_variable(name.lower())]
    return [it for it in environment.get("DRIFTCTL_ALERT_URLS", "").split() + values if len(it) >= _MIN_VALUE_LENGTH]


def redact(text: str, known: Iterable[str] = (), *, keep_ids: bool = False) -> str:
    """Mask the `known` values and secrets in a known form, and unless `keep_ids`, any long random word."""
    spans = [match.span() for value in known if value in text for match in re.finditer(re.escape(value), text)]
    return _masked(text, [*spans, *_secrets(text), *(() if keep_ids else _random_words(text))])


@lru_cache(maxsize=512)
def redact_stored(text: str) -> str:
    """Redact a text from the journal again, because the release that stored it may have known fewer forms of secret."""
    return redact(text)


def redact_name(name: str) -> str:
    """Redact a label or a task's name. Names that differ still do afterwards."""
    masked = redact(name, keep_ids=True)
    return name if masked == name else f"{masked} {crc32(name.encode(errors='replace')) >> 8:06x}"


def may_be_redacted_from(redacted: str, text: str) -> bool:
    parts = redacted.split(MASK)
    return text.startswith(parts[0]) and text.endswith(parts[-1]) if parts[1:] else text == redacted


@lru_cache(maxsize=512)
def _is_secret_variable(name: str) -> bool:
    later_parts = name.replace("-", "_").split("_")[1:]
    return any(it in name for it in _NAMES.split(",")) or any(
        it.rstrip("0123456789") in _NAME_PARTS for it in later_parts
    )


def _secrets(text: str) -> Iterator[_Span]:
    lower = text.encode("ascii", "replace").decode().lower()  # Unlike `text.lower()`, it keeps every position.

    def starts_word(at: int) -> bool:
        return not text[at - 1 : at].isalnum()

    def is_in_option(at: int) -> bool:
        word = lower[max(0, at - 40) : at + 1].split()[-1].lstrip("\"'`")
        return word.startswith("-") and not word.startswith("--no-")

    assigned = tuple((_ALL_NAMES, pattern) for sign, pattern in _ASSIGNED.items() if sign in text)
    for forms, where in ((assigned + _AFTER_NAME, None), (_AFTER_WORD, starts_word), (_OPTIONS, is_in_option)):
        yield from (match.span(1) for _, match in _matches(text, lower, forms, where))
    yield from ((start, match.end()) for start, match in _matches(text, text, _TOKENS, starts_word))
    for marker, pattern in _BEFORE:
        if marker in text:
            yield from (match.span(1) for match in re.finditer(pattern + re.escape(marker), text))


def compile_patterns() -> None:
    """Compile now what would be compiled on first use. It pays only in a long-running process."""
    for pattern in (*_ASSIGNED.values(), *(it for _, it in (*_AFTER_NAME, *_AFTER_WORD, *_OPTIONS, *_TOKENS))):
        _compiled(pattern)


_compiled = cache(re.compile)


@cache
def _by_start(forms: _Forms) -> Mapping[str, list[str]]:
    patterns: dict[str, list[str]] = {}
    for starts, pattern in forms:
        for start in starts.split(","):
            patterns.setdefault(start, []).append(pattern)
    return patterns


def _matches(
    text: str, searched: str, forms: _Forms, where: Callable[[int], bool] | None
) -> Iterator[tuple[int, re.Match[str]]]:
    """Yield the position of each start in `searched` that `where` accepts, with the match that follows it in `text`."""
    patterns = _by_start(forms)
    for start in filter(searched.__contains__, patterns):
        for pattern in patterns[start]:
            end = 0
            while (at := searched.find(start, end)) >= 0:
                end = at + len(start)
                if (not where or where(at)) and (match := _compiled(pattern).match(text, end)):
                    yield at, match
                    end = match.end()


def _random_words(text: str) -> Iterator[_Span]:
    for match in re.finditer(rf"[A-Za-z0-9+/_-]{{{_MIN_RANDOM_LENGTH},}}", text):
        # Base64 has slashes too, but many more capitals than a path, whose parts are judged one by one.
        is_base64 = 5 * sum(map(str.isupper, match[0])) > len(match[0])
        start = match.start()
        for word in [match[0]] if is_base64 else match[0].split("/"):
            is_commit = len(word) == 40 and text[max(0, start - 9) : start].lower().endswith(_BEFORE_COMMIT)
            # Count digits before letters. Long names have few digits, mostly at the ends of words.
            if len(word) >= _MIN_RANDOM_LENGTH and not is_commit and len(re.findall(r"\d[A-Za-z]", word)) >= 3:
                yield start, start + len(word)
            start += len(word) + 1


def _masked(text: str, spans: Iterable[_Span]) -> str:
    pieces, done = [], 0
    for start, end in sorted(spans):
        if start < end and not text.startswith(MASK, start):
            pieces += [text[done:start], MASK] if start >= done else []
            done = max(done, end)
    return "".join(pieces) + text[done:]


def redact_start(text: str, limit: int | None, secrets: Iterable[str] = ()) -> str:
    """Redact and truncate. More than the limit is redacted, so that a secret that straddles it is recognized."""
    redacted = redact(text[: limit and 4 * limit], secrets)
    return truncated(redacted, limit) if limit else redacted
