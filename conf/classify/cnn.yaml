# The classifiers of Leporowski and Iosifidis, with their schedule. It counts in epochs, so a small
# set is gone through several times in each.
task: classify
model:
  name: cnn
class_weights: true
data:
  min_epoch_steps: 50
optim:
  lr: 1e-3
  decay: 1
  plateau: 4
  min_lr: 1e-4
  patience: 6
  min_delta: 1e-4
trainer:
  max_epochs: 200
geometry:
  points: 5000
