# Every stage of a map in seconds. Its numbers mean nothing. It needs init=, a classifier's run.
extends: embed/tsne
map:
  widths: [16, 16]
autoencode:
  epochs: 1
frozen:
  epochs: 2
joint:
  epochs: 2
unsupervised:
  epochs: 2
geometry:
  points: 600
  dim: 2
