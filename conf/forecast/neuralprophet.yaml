# NeuralProphet. Its batch size, epochs and learning rate are chosen for the data. Its epochs take
# a fraction of a second, so only some are measured.
task: prophet
model:
  name: neuralprophet
geometry:
  every: 10
  points: 5000
