# NeuralProphet. It is solved in one epoch. Hidden layers take many short ones, of which only some
# are measured.
task: prophet
model:
  name: neuralprophet
geometry:
  every: 10
  points: 5000
