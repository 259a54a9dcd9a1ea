# The ablation at the paper's size: TST's published width, every pair of the 85 Bake-off sets, and
# three groups of three multivariate sets under each plan. The paper's own nine sets and its step
# budgets are not known to us, so those are our choice.
extends: transfer/smart
task: ablation
targets: [ERing, JapaneseVowels, RacketSports]
seeds: [0, 1, 2]
plans: [1, 2, 3]
model:
  name: tst
selector:
  sources_per_set: null
  multivariate_train: [BasicMotions, Epilepsy, NATOPS]
  multivariate_val: [ArticularyWordRecognition, Handwriting, Libras]
pretrain:
  data:
    batch_size: 64
  trainer:
    max_epochs: 60
finetune:
  data:
    batch_size: 64
  trainer:
    max_epochs: 50
pool: [
  Adiac, ArrowHead, Beef, BeetleFly, BirdChicken, Car, CBF, ChlorineConcentration, CinCECGTorso,
  Coffee, Computers, CricketX, CricketY, CricketZ, DiatomSizeReduction,
  DistalPhalanxOutlineAgeGroup, DistalPhalanxOutlineCorrect, DistalPhalanxTW, Earthquakes, ECG200,
  ECG5000, ECGFiveDays, ElectricDevices, FaceAll, FaceFour, FacesUCR, FiftyWords, Fish, FordA,
  FordB, GunPoint, Ham, HandOutlines, Haptics, Herring, InlineSkate, InsectWingbeatSound,
  ItalyPowerDemand, LargeKitchenAppliances, Lightning2, Lightning7, Mallat, Meat, MedicalImages,
  MiddlePhalanxOutlineAgeGroup, MiddlePhalanxOutlineCorrect, MiddlePhalanxTW, MoteStrain,
  NonInvasiveFetalECGThorax1, NonInvasiveFetalECGThorax2, OliveOil, OSULeaf,
  PhalangesOutlinesCorrect, Phoneme, Plane, ProximalPhalanxOutlineAgeGroup,
  ProximalPhalanxOutlineCorrect, ProximalPhalanxTW, RefrigerationDevices, ScreenType, ShapeletSim,
  ShapesAll, SmallKitchenAppliances, SonyAIBORobotSurface1, SonyAIBORobotSurface2, StarLightCurves,
  Strawberry, SwedishLeaf, Symbols, SyntheticControl, ToeSegmentation1, ToeSegmentation2, Trace,
  TwoLeadECG, TwoPatterns, UWaveGestureLibraryAll, UWaveGestureLibraryX, UWaveGestureLibraryY,
  UWaveGestureLibraryZ, Wafer, Wine, WordSynonyms, Worms, WormsTwoClass, Yoga
]
