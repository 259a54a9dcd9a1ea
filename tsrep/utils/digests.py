"""SHA-256 checksums, by which data, code and settings are recognised."""

import hashlib
from functools import cache
from pathlib import Path


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def sha256_of(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@cache
def own_code_checksum() -> str:
    """Of tsrep's source. Saved results are keyed by it, since the version does not follow edits."""
    return digest("".join(map(sha256_of, sorted(Path(__file__).parent.rglob("*.py")))))
