import json
import subprocess
import sys


def read_history(folder, keys):
    """An offline run's rows and axes, as W&B's own reader sees them."""
    [run] = (folder / "wandb").glob("offline-run-*")
    command = [sys.executable, "-m", "wandb", "leet", "history", "--keys", keys, str(run)]
    return json.loads(subprocess.check_output(command, text=True))
