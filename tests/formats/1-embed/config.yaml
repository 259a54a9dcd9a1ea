task: embed
seed: 0
out: embed
resume: false
data:
  name: synthetic
  path: null
  root: null
  batch_size: 2048
  points: 20480
  min_epoch_steps: 5
model:
  name: tst
  d_model: 4
  d_ff: 4
  heads: 2
  encoder_layers: 1
  dropout: 0.1
trainer: {}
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
  group: null
init: classify
map:
  dimensions: 2
  widths:
  - 4
  perplexity: null
autoencode:
  lr: 0.001
  epochs: 1
frozen:
  lr: 0.01
  epochs: 2
  patience: 5
joint:
  lr: 0.001
  epochs: 2
  patience: 6
unsupervised:
  lr: 0.01
  epochs: 0
  patience: 5
