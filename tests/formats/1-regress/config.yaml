task: regress
seed: 0
out: regress
resume: false
data:
  name: synthetic
  path: null
  root: null
  batch_size: 16
  epoch_steps: null
  min_epoch_steps: 1
  validation: 0.2
  max_length: 512
  test: true
  target: null
model:
  name: tst
  d_model: 4
  d_ff: 4
  heads: 2
  encoder_layers: 1
  dropout: 0.1
trainer:
  max_epochs: 1
  gradient_clip_val: 4
geometry:
  enabled: false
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
  name: radam
  lr: 0.001
  hold: 2
  decay: 1.0
  patience: 100
  min_delta: 0.0
  plateau: null
  min_lr: 0.0
init: null
freeze: false
