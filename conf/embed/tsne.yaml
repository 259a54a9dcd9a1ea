# A parametric t-SNE map of the classifier in init=RUN, with the published network and schedule.
task: embed
geometry:
  every: 5
  points: 5000
