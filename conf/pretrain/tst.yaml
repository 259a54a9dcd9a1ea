# Masked pretraining that starts from interpolation: one cycle of at least 1,000 steps on all
# training series. The model is that of `init`, or else conv_tst.
task: pretrain
from_baseline: true
data:
  batch_size: 16
  min_epoch_steps: 100
  validation: 0
optim:
  lr: 3e-3
  cycle: true
trainer:
  max_epochs: 10
  gradient_clip_val: 4
geometry:
  every: 5
  points: 5000
