# The whole forecasting pipeline in seconds. Its numbers mean nothing.
extends: quickstart
data:
  lookback: 24
  horizon: 12
model:
  d_model: 16
  d_ff: 16
  window: 7
trainer:
  max_epochs: 2
  limit_train_batches: 4
geometry:
  points: 1000
  dim: 3
