# TST with a head for quantities, which starts as the baseline. Validation chooses the epoch, since
# the baseline is often hard to beat. The model is that of `init`, or else conv_tst.
task: regress
from_baseline: true
data:
  batch_size: 16
  min_epoch_steps: 10
  validation: 0.2
optim:
  lr: 1e-3
  hold: 30
  decay: 0.95
  patience: 25
trainer:
  max_epochs: 100
  gradient_clip_val: 4
geometry:
  every: 25
  points: 5000
