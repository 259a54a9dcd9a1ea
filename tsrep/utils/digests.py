"""SHA-256 checksums, by which data, code and settings are recognised."""

import hashlib
from functools import cache
from pathlib import Path


def digest(text: str) -> str:
    """Returns the SHA-256 checksum of a text, in hexadecimal."""
    return hashlib.sha256(text.encode()).hexdigest()


def sha256_of(file: Path) -> str:
    """Returns the SHA-256 checksum of a file, in hexadecimal."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@cache
def own_code_checksum() -> str:
    """Returns a checksum of tsrep's source.

    Saved results are keyed by it, since the version number does not change with every edit.
    """
    return digest("".join(map(sha256_of, sorted(Path(__file__).parents[1].rglob("*.py")))))
