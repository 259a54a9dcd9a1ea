# Chooses sources, pretrains and fine-tunes. Name the target and list a pool of candidates. Whatever
# a set's size, every pretraining takes 1,000 of its batches and every fine-tuning 400.
task: transfer
model:
  name: conv_tst
related:
  - "*Phalan*"
  - "*Wiimote*"
  - "*KitchenAppliances"
  - Cricket*
  - DodgerLoop*
  - EOG*
  - Face[As]*
  - Ford[AB]
  - Freezer*
  - GestureMidAir*
  - GesturePebble*
  - GunPoint*
  - InsectEPG*
  - InsectWingbeat*
  - Lightning*
  - MixedShapes*
  - NonInvasiveFetalECG*
  - Phoneme*
  - Pig*
  - SemgHand*
  - SonyAIBO*
  - ToeSegmentation*
  - UWaveGestureLibrary*
  - "[FW]*ord[sS]*"  # FiftyWords and WordSynonyms
  - Worms*
pretrain:
  data:
    epoch_steps: 50
  trainer:
    max_epochs: 20
finetune:
  data:
    epoch_steps: 20
  trainer:
    max_epochs: 20
geometry:
  every: 4
  points: 5000
