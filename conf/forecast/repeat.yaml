# Repeats the last value. Its published scores check the splits, scaling and metrics.
model:
  name: repeat
trainer:
  max_epochs: 1
geometry:
  enabled: false
