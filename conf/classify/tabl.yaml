extends: classify/cnn
model:
  name: tabl
