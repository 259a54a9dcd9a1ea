# Does geometry predict or cause a better forecast? Start it with `tsrep sweep`, and print the tests
# with `python -m experiments.findings`. Each question's tests stand above its arms.
#
# Every interval is two-sided, and Bonferroni's correction makes those of one family hold together
# at 95%. A claim holds if its whole interval agrees, fails if none of it does, and is otherwise
# open. Measures are compared as ratios, with curvature x radius raised to 0.1, its usual error.
data:
  scoring_stride: 11
optim:
  patience: 10
geometry:
  every: 100
report: false
sweep:
  jobs: 2
grid:
  data.name: [ETTh1, ETTm2, weather]
arms:
  # Question 1: do the paper's findings hold, by `id` and `mapc` and by `id_distinct` and
  # `curvature_x_radius`? These arms have its models, its neighbourhoods and a seed for each horizon.
  #
  # Family 1a, the profile. For each model and measure, the ratio of the encoder's last probe to its
  # first is under 1.1, and that of the model's last probe to the encoder's last is over 1. Each
  # ratio is also divided by the untrained model's, and the last probe by the input. The intervals
  # are Student's, from the spread of the runs within each data set.
  #
  # Family 1b, the error. Over the horizons of Autoformer and FEDformer, the last probe's measure
  # rises with test MSE: Pearson's r of the logarithms, given the pair of a model and a data set. The
  # same r is taken for the untrained model, and for the trained one given each set's horizon too.
  horizon_720: &paper
    grid:
      conf: [forecast/autoformer, forecast/fedformer_as_published, forecast/patchtst]
    model: &narrow {d_model: 32, d_ff: 128}
    optim: &rate {lr: 1e-3}
    trainer: &short {max_epochs: 3, limit_train_batches: 100}
    geometry: {points: 200000, neighborhood: svd, dim: ceil}
    data: {horizon: 720}
    seed: 3
  horizon_336: {<<: *paper, data: {horizon: 336}, seed: 2}
  horizon_192: {<<: *paper, data: {horizon: 192}, seed: 1}
  horizon_96: {<<: *paper, data: {horizon: 96}, seed: 0}
  # Chronos-Bolt has one set of weights for every horizon, so its profile is shown and not tested.
  chronos:
    conf: forecast/chronos
    data: {scoring_stride: 97}
    trainer: {max_epochs: 0}
  # Family 1c, settling. At epoch 5 a measure is within 10% of its value at epoch 10, on average over
  # the probes. The intervals are Student's, over the runs of a schedule. Halving the rate at every
  # epoch would make anything settle, so a constant rate is the control.
  settling:
    grid:
      conf: &models [forecast/autoformer, forecast/fedformer, forecast/patchtst]
      optim.decay: [0.5, 1]
    model: *narrow
    optim: {lr: 1e-3, hold: 2}
    trainer: {max_epochs: 10, limit_train_batches: 100}
    geometry: {every: 5}

  # Question 2: among 60 runs of one model on one data set, does a column rank them by test MSE?
  #
  # Family 2. For the seven columns that describe one layer, at the encoder's last probe and at the
  # model's last: Spearman's rho with test MSE, and the partial rho given validation MSE, each with
  # Fisher's interval. A column ranks if the first excludes 0, and adds if the second does. Both
  # describe this grid, and a column may only mirror its settings. So the partial rho is also taken
  # given, as categories, each pair of a width and a rate, and of a width and a seed.
  ranking_autoformer: &ranking
    conf: forecast/autoformer
    data: {name: ETTh1}
    grid:
      model.d_model: [16, 24, 32, 48]
      optim.lr: [1e-4, 3e-4, 1e-3, 3e-3, 1e-2]
      seed: [0, 1, 2]
    model: {d_ff: 128}
    trainer: *short
    geometry: {layers: [encoder.1.season2, projection]}
  ranking_fedformer: {<<: *ranking, conf: forecast/fedformer, data: {name: weather}}
  ranking_patchtst:
    <<: *ranking
    conf: forecast/patchtst
    data: {name: ETTm2}
    geometry: {layers: [encoder.2, head]}

  # Question 3: when a penalty moves the last hidden layer's geometry, does test MSE follow? Each
  # treatment gets three tries, from the same weights and batches as the run without it.
  #
  # Family 3. Student's intervals over the nine pairs of a model and a data set, for the ratio of
  # (a) the penalised column and (b) test MSE at the strongest try to those without a penalty;
  # (c) test MSE at the try with the best validation MSE to that without a penalty, and (d) to that
  # of weight decay's best try; (e) the same as (d), with both tries chosen on the other two data
  # sets. A penalty enters a recipe only if (c) and (e) are both under 1.
  # The tables' command measures that layer, on 200,000 points.
  treat_none: &treatment
    grid: {conf: *models}
    model: *narrow
    optim: *rate
    trainer: *short
    geometry: {enabled: false}
  treat_weight_decay: {<<: *treatment, grid: {conf: *models, optim.weight_decay: [0.1, 1, 10]}}
  treat_lower_id: {<<: *treatment, grid: {conf: *models, penalty.id: [0.01, 0.1, 1]}}
  treat_raise_id: {<<: *treatment, grid: {conf: *models, penalty.id: [-0.01, -0.1, -1]}}
  treat_lower_curvature: {<<: *treatment, grid: {conf: *models, penalty.curvature: [0.01, 0.1, 1]}}
  treat_raise_curvature: {<<: *treatment, grid: {conf: *models, penalty.curvature: [-0.01, -0.1, -1]}}
