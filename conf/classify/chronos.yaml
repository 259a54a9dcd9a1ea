# A linear head on a frozen Chronos encoder. To train the encoder too, set freeze=false and
# optim.lr=1e-4. Frozen layers do not change, so only the first and the best epoch are measured.
task: classify
model:
  name: chronos_encoder
freeze: true
data:
  min_epoch_steps: 100
optim:
  lr: 1e-3
  decay: 1
  patience: 3
trainer:
  max_epochs: 20
geometry:
  every: 20
  points: 5000
