# TST at its published size and with its optimiser, from scratch or from `init=RUN`. Small sets have
# epochs of a few steps, so the clouds are small and only some epochs are measured.
task: classify
model:
  name: tst
data:
  batch_size: 16
optim:
  name: radam
  lr: 1e-3
  decay: 1
  patience: 100
trainer:
  max_epochs: 200
  gradient_clip_val: 4
geometry:
  every: 50
  points: 5000
