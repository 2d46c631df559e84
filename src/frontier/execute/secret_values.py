"""Which values are secrets. Taking an ordinary value for one would garble reports and refuse honest commits."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

from frontier.execute import secret_data, secret_files
from frontier.execute.secret_files import NamedValue

_SHORTEST = 8  # characters
_MOST_IN_DATA = 500  # each slows the reading of every line that a job prints

# Names are matched as CAPITALS_WITH_UNDERSCORES.
_SECRET_NAME = re.compile(
    r"KEY(?!BOARD|WORD|RING|MAP|CLOAK)|TOKEN(?!IZ)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|AUTH(?!OR(?!IZATION))|PRIVATE|DSN"
    r"|COOKIE|(^|_)(PASS|PAT|SALT)($|_)|_PWD$"
)
_SURE_NAME = re.compile(r"(PASSW(OR)?D|PASSPHRASE|SECRET|TOKEN|(API|ACCESS|SECRET|PRIVATE)_?KEY)$")
_PUBLIC_NAME = re.compile(r"^GIT_CONFIG_KEY_|^GO(PRIVATE|AUTH)$|(PUBLIC|PUBLISHABLE)_KEY$")
# What is said about a secret, such as SESSION_COOKIE_NAME or AUTH_PROVIDER.
_SETTING_NAME = re.compile(
    r"(^|_)(NAME|PREFIX|SUFFIX|TYPE|PROVIDER|BACKEND|DRIVER|METHOD|MODE|MODEL|CLASS|STRATEGY|SCHEME|ALGORITHM|FORMAT"
    r"|HEADER|FIELD|DOMAIN|HOST|REGION|REALM|ISSUER|AUDIENCE|SCOPES?|USER|USERNAME|EMAIL|VERSION|TTL|TIMEOUT|AGE"
    r"|EXPIRY|EXPIRATION|LIFETIME|MS|SECONDS|LENGTH|SIZE|LIMIT|FILE|PATH|DIR|URL|URI|ENDPOINT|REDIRECT|CALLBACK"
    r"|(PRIMARY|FOREIGN|SORT|PARTITION|CACHE)_KEY)$"
)
_WORD = re.compile(r"[A-Za-z]{0,15}")  # hiding a password such as "postgres" would garble every text that has the word
_PLACEHOLDER = re.compile(
    r"\$?\{\w+\}|\$[A-Z_]+|\$\(.*\)|\$?\{\{.*\}\}|<.*>|\[secret\]|(.)\1*"
    r"|(?i:(change|replace)[-_ ]?(me|this)[-_ a-z]*|your[-_ ][-_ a-z]*)"
)
_ADDRESS = re.compile(r"https?://[^@\s]*")
_READABLE_PATH = re.compile(r"(~|\.\.?)?(/[a-z_.-]+\d{0,2}){2,}/?|[\w./~-]+\.(pem|key|crt|json|p12|jks|ya?ml|txt)")
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_URL_PARAMETER = re.compile(r"[?&;](?i:\w{0,30}(?:token|key|secret|password))=([^&;\s\"']+)")
_AFTER_A_SCHEME = re.compile(r"(?i:Bearer|Basic|Token) +(\S+)")
_PRIVATE_PEM = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?-----END [A-Z ]+-----", re.DOTALL)
# Code that reads keys has both of these lines too, and ordinary ones between them.
_PLAIN_PEM = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----[\w\s+/=:,\\-]*?-----END [A-Z ]+-----")
_PUBLIC_PEM = re.compile(r"-----BEGIN (CERTIFICATE|[A-Z ]*PUBLIC KEY)-----.*?-----END \1-----", re.DOTALL)
_PEM_FRAME = re.compile(r"-----(BEGIN|END)\b[A-Z ]*(-----)?|Proc-Type: .*")


def of_environment() -> set[str]:
    return set(_among((NamedValue(name, value) for name, value in os.environ.items()), Path()))


def of_files(settings: Iterable[Path], data: Iterable[Path]) -> set[str]:
    """One of the `settings` that is too large to parse is searched as `data` is."""
    found: set[str] = set()
    unparsed = list(data)
    for file in settings:
        text = secret_files.text_of(file)
        found.update(_by_shape(text), _among(secret_files.values_in(file, text), file.parent))
        if not 0 < len(text) <= secret_files.LARGEST_PARSED:
            unparsed.append(file)
    return found | _of_data(unparsed)


def _of_data(files: Iterable[Path]) -> set[str]:
    """A name with very many values is a column in a table, so the rarer names come first."""
    by_name: dict[str, set[str]] = defaultdict(set)
    for file in files:
        for block in secret_data.blocks_of(file):
            text = block.decode(errors="replace")
            by_name["a private key"].update(_PLAIN_PEM.findall(text))
            by_name["in a URL"].update(value for value in _in_urls(text) if _mixes_letters_and_digits(value, 6))
            for named in secret_data.values_in(file, block):
                if len(by_name[named.name]) < _MOST_IN_DATA and _stands_out(file, named):
                    by_name[named.name].update(_among([named], file.parent))
    values = [value for column in sorted(by_name.values(), key=len) for value in sorted(column)]
    return set(values[:_MOST_IN_DATA])


def _stands_out(file: Path, named: NamedValue) -> bool:
    """Data and other people's code are full of values such as `"key": "button.save"`."""
    is_sure = file.suffix not in secret_files.CODE and _SURE_NAME.search(_in_capitals(named.name))
    return _mixes_letters_and_digits(named.value, 6 if is_sure else 16)


def lines_of(secret: str) -> list[str]:
    """Those that would give it away alone. A .env file often has a backslash and an n for each line break."""
    lines = (line.strip() for line in re.split(r"[\r\n]|\\[rn]", secret))
    found = [line for line in lines if _is_telling(line)]
    # YAML's folded scalars put a space between the lines.
    words = (word for line in found if " " in line for word in line.split())
    found = [*found, *(word for word in words if len(word) >= 16 and _mixes_letters_and_digits(word, 6))]
    if "\n" not in secret and secret not in found:
        found.append(secret)
    return found


def _among(values: Iterable[NamedValue], directory: Path) -> Iterator[str]:
    for named in values:
        yield from _by_shape(named.value)
        if inner := secret_files.json_values(named.value):  # as a service account, most of whose lines are ordinary
            yield from _among(inner, directory)
            if "\n" in named.value.strip():
                continue
        value = _PUBLIC_PEM.sub("", named.value).strip()
        if not _is_telling(value) or not _is_named_as_one(named):
            continue
        if _ADDRESS.fullmatch(value) or _is_path(value, directory):
            continue
        yield value
        if (token := _AFTER_A_SCHEME.fullmatch(value)) and _is_telling(token[1]):
            yield token[1]


def _by_shape(text: str) -> Iterator[str]:
    """What is a secret under any name."""
    yield from _PRIVATE_PEM.findall(text)
    yield from _in_urls(text)


def _in_urls(text: str) -> Iterator[str]:
    for value in (*_URL_PASSWORD.findall(text), *_URL_PARAMETER.findall(text)):
        yield from filter(_is_telling, (value, unquote(value)))


def _is_telling(value: str) -> bool:
    return len(value) >= _SHORTEST and not any(shape.fullmatch(value) for shape in (_WORD, _PLACEHOLDER, _PEM_FRAME))


def _is_named_as_one(named: NamedValue) -> bool:
    name = _in_capitals(named.name)
    if _PUBLIC_NAME.search(name):
        return False
    is_marked = bool(_SECRET_NAME.search(name))
    if not is_marked and not _SECRET_NAME.search(_in_capitals(named.under)):
        return False
    if _SETTING_NAME.search(name):
        return _mixes_letters_and_digits(named.value, 16)
    return is_marked or _mixes_letters_and_digits(named.value, 6)


def _in_capitals(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", name).upper()


def _mixes_letters_and_digits(value: str, length: int) -> bool:
    """Whether it does so in one word of at least this length."""
    words = re.findall(r"[A-Za-z0-9]+", value)
    return any(len(word) >= length and not word.isalpha() and not word.isdigit() for word in words)


def _is_path(value: str, directory: Path) -> bool:
    """A slash proves nothing: one base64 key in 64 starts with one."""
    if _READABLE_PATH.fullmatch(value):
        return True
    if "\0" in value or "\n" in value:
        return False
    path = directory / os.path.expanduser(value)
    if os.path.lexists(path):
        return True
    return path.parent not in (directory, Path("/"), Path("//")) and os.path.isdir(path.parent)
