# TST for small sets, from scratch or from `init=RUN`: one cycle of at least 400 steps on all training
# series. The model is that of `init`, or else conv_tst.
task: classify
pooling: true
label_smoothing: 0.1
data:
  batch_size: 32
  min_epoch_steps: 40
  validation: 0
optim:
  lr: 2e-3
  cycle: true
trainer:
  max_epochs: 10
  gradient_clip_val: 4
geometry:
  every: 5
  points: 5000
