task: forecast
seed: 0
out: '2'
resume: false
data:
  name: synthetic
  path: null
  root: null
  time_column: null
  time_format: null
  day_first: null
  decimal: null
  max_fill: 5
  lookback: 8
  horizon: 4
  batch_size: 32
  channels: null
  target: null
  split: null
model:
  name: dlinear
  window: 25
trainer:
  max_epochs: 1
  limit_train_batches: 3
geometry:
  enabled: true
  every: 1
  points: 600
  layers: null
  search: auto
  dim: 2
  neighborhood: knn
  estimators: []
wandb:
  mode: disabled
  project: tsrep
  group: null
optim:
  name: adam
  lr: 0.005
  hold: 2
  decay: 0.5
  patience: 3
  min_delta: 0.0
  plateau: null
  min_lr: 0.0
init: null
