task: map
seed: 0
out: embed/joint
resume: false
data:
  name: synthetic
  path: null
  root: null
  batch_size: 2048
  epoch_steps: null
  min_epoch_steps: 5
  validation: 0.2
  max_length: 512
  test: false
  lookback: null
  horizon: null
  threshold: null
  split: null
  points: 20480
  split_seed: 0
model:
  name: tst
  d_model: 4
  d_ff: 4
  heads: 2
  encoder_layers: 1
  dropout: 0.1
trainer:
  max_epochs: 2
geometry:
  enabled: false
  every: 5
  points: 600
  layers: null
  search: auto
  dim: 2
  neighborhood: knn
  estimators: []
wandb:
  mode: disabled
  project: tsrep
  group: embed
optim:
  name: adam
  lr: 0.001
  hold: 2
  decay: 1
  patience: 6
  min_delta: 0.001
  plateau: 3
  min_lr: 1.0e-05
init: embed/frozen
map:
  dimensions: 2
  widths:
  - 4
  perplexity: null
stage: joint
