# What pretraining and each part of SMart add with a tenth of the labels, at a size for two cores.
extends: transfer/smart
task: ablation
targets: [
  ArrowHead, ECG200, GunPoint, ItalyPowerDemand, MedicalImages, PowerCons, SyntheticControl, Trace
]
pool: [CBF, DistalPhalanxTW, ECGFiveDays, FaceFour, Lightning7, Plane, SwedishLeaf, ToeSegmentation1]
goals: [classify]
seeds: [0, 1]
selector:
  sources_per_set: 4
jobs: 2
data:
  max_length: 64
  label_share: 0.1
model:
  d_model: 32
  d_ff: 64
pretrain:
  data:
    epoch_steps: 200
  trainer:
    max_epochs: 2
finetune:
  data:
    epoch_steps: 100
  trainer:
    max_epochs: 2
