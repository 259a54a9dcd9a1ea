"""LightningModules: one per task, not one per model."""
