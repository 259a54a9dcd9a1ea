import json
import struct
import subprocess
import sys

from wandb.proto.wandb_internal_pb2 import Record


def read_history(folder, keys):
    """An offline run's rows and axes, as W&B's own reader sees them, with its parts in order."""
    command = [sys.executable, "-m", "wandb", "leet", "history", "--keys", keys]
    parts = [
        json.loads(subprocess.check_output([*command, str(part)], text=True))
        for part in sorted((folder / "wandb").glob("offline-run-*"))
    ]
    return parts[-1] | {"rows": [row for part in parts for row in part["rows"]]}


def read_summary_keys(folder):
    """Those logged or set as the summary, from the raw records of an offline run."""
    [file] = (folder / "wandb").glob("offline-run-*/*.wandb")
    data, place, pending, keys = file.read_bytes(), 7, b"", set()
    while place + 7 <= len(data):
        if (room := 32768 - place % 32768) < 7:
            place += room
            continue
        _, length, kind = struct.unpack_from("<IHB", data, place)
        pending += data[place + 7 : place + 7 + length]
        place += 7 + length
        if kind in (1, 4):  # a whole record, or its last part
            record, pending = Record.FromString(pending), b""
            items = [*record.summary.update, *record.history.item]
            keys.update(item.key or item.nested_key[0] for item in items)
    return keys
