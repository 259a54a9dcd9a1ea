# What each part of SMart adds, at a size for two cores.
extends: transfer/smart
task: ablation
targets: [ECG200, GunPoint, MedicalImages, SonyAIBORobotSurface1, ERing]
seeds: [0, 1, 2]
plans: [1, 2, 3]
pool:
  - ArrowHead
  - CBF
  - DistalPhalanxTW
  - ItalyPowerDemand
  - Lightning7
  - MiddlePhalanxOutlineAgeGroup
  - Plane
  - SwedishLeaf
  - SyntheticControl
  - Trace
selector:
  sources_per_set: 5
  multivariate_train: [BasicMotions, Epilepsy, UWaveGestureLibrary]
  multivariate_val: [AtrialFibrillation, Handwriting, JapaneseVowels]
jobs: 2
data:
  max_length: 64
model:
  d_model: 32
  d_ff: 64
  heads: 4
pretrain:
  optim:
    name: adam
    lr: 3e-3
  trainer:
    max_epochs: 15
finetune:
  data:
    epoch_steps: 15
  optim:
    name: adam
  trainer:
    max_epochs: 16
