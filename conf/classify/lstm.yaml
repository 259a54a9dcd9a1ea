extends: classify/cnn
model:
  name: lstm
