# The six steps in seconds, on generated sets. Its numbers mean nothing.
extends: transfer/smart
data:
  name: synthetic
pool: [synthetic1, synthetic2, synthetic3]
selector:
  learn: true
  sources_per_set: 1
model:
  d_model: 8
  d_ff: 8
  heads: 2
  encoder_layers: 2
pretrain:
  data:
    epoch_steps: 3
  trainer:
    max_epochs: 1
finetune:
  data:
    epoch_steps: 3
  trainer:
    max_epochs: 1
geometry:
  points: 600
  dim: 2
