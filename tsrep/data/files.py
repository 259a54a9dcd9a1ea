"""Finds a benchmark's file on disk, or fetches it."""

import hashlib
import os
import sys
from collections.abc import Iterator
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from platformdirs import user_cache_path

from tsrep.data.catalogue import COLLECTION, Benchmark
from tsrep.errors import UsageError
from tsrep.utils.digests import sha256_of

_TIMEOUT_SECONDS = 30
_MAX_DOWNLOAD_BYTES = 2**26


def data_root(given: str | None) -> Path:
    """Returns the data folder: the given one, else $TSREP_DATA, else the user's cache folder."""
    return Path(given or os.environ.get("TSREP_DATA") or user_cache_path("tsrep")).expanduser()


def files_below(root: Path) -> Iterator[Path]:
    """Yields every file at any depth below `root`, following symbolic links."""
    for folder, _, names in os.walk(root, followlinks=True):
        yield from (Path(folder, name) for name in names)


def locate(benchmark: Benchmark, root: Path) -> Path:
    """Finds the benchmark's file at any depth below `root`, or downloads it if it has a URL."""
    found = sorted(file for file in files_below(root) if file.name == benchmark.file)
    if len({sha256_of(file) for file in found}) > 1:
        raise UsageError(
            f"Different files are named {benchmark.file}: {', '.join(map(str, found))}.\n"
            "Set data.root to the folder of the one to use."
        )
    if found:
        return found[0]

    missing = f"There is no {benchmark.file} below {root}"
    advice = (
        f"Get it from {benchmark.url or COLLECTION} and put it there, "
        "or set data.root or $TSREP_DATA to a folder that holds it."
    )
    if benchmark.url is None:
        raise UsageError(f"{missing}.\n{advice}")
    try:
        return _download(benchmark.url, benchmark.sha256, root / benchmark.file)
    except (OSError, HTTPException) as error:
        raise UsageError(f"{missing}, and the download failed: {error}.\n{advice}") from error


def _download(url: str, sha256: str | None, file: Path) -> Path:
    print(f"Downloading {url}", file=sys.stderr)
    with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
        content = response.read(_MAX_DOWNLOAD_BYTES)
    if hashlib.sha256(content).hexdigest() != sha256:
        raise OSError("its checksum is wrong")
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.{os.getpid()}")  # another run may be fetching it too
    draft.write_bytes(content)
    return draft.replace(file)
