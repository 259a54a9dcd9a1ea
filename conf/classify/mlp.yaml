extends: classify/cnn
model:
  name: mlp
