# The whole task in seconds, on generated series. Its numbers mean nothing.
extends: regress/tst
data:
  name: synthetic
  batch_size: 16
  min_epoch_steps: 1
  validation: 0.2
model:
  kernel: 4
  stride: 2
  d_model: 8
  d_ff: 8
  heads: 2
  encoder_layers: 2
trainer:
  max_epochs: 2
geometry:
  every: 1
  points: 600
  dim: 2
