# A small Autoformer on generated data: no download and no account.
extends: forecast/autoformer
data:
  name: synthetic
  horizon: 48
model:
  d_model: 32
  d_ff: 64
optim:
  lr: 3e-3
trainer:
  max_epochs: 4
geometry:
  points: 25000
