"""SHA-256 for hooks. `hashlib` loads OpenSSL, which takes a quarter as long as starting Python."""

import sys

try:
    _sha256 = __import__("_sha2" if sys.version_info >= (3, 12) else "_sha256").sha256
except ImportError:  # Some distributions build Python without it.
    from hashlib import sha256 as _sha256


def sha256_hex(data: bytes) -> str:
    return str(_sha256(data).hexdigest())
