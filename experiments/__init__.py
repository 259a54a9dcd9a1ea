"""Entry point and benchmarks. They use tsrep and are not installed with it."""

BARE = {"geometry.enabled": False, "wandb.mode": "disabled", "report": False}
"""The settings of a run of which only the scores or the weights are wanted."""
