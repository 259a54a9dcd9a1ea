"""Config, runner and W&B: the only place that sees OmegaConf."""
