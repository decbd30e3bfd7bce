format: 1
description: Forest that tells QCD and jets of 2, 3 and 4 prongs apart (arXiv:2305.04957)
sample: the jets of `tagforge simulate xgent`, through `tagforge features --paper 2305.04957`
features: [tau1_b05, tau1_b1, tau1_b2, tau2_b05, tau2_b1, tau2_b2, tau3_b05, tau3_b1, tau3_b2,
           tau4_b05, tau4_b1, tau4_b2, tau5_b05, tau5_b1, tau5_b2, tau6_b1, tau6_b2, mass, pt]
signal_labels: [2, 3, 4]
multiclass: true
mass: [10, 500]
pt: [200, 2200]
balance: 2305.04957
forest:
  rounds: 500
  max_depth: 7
  learning_rate: 0.15
methods: [distil]
build:
  p_min: 0.4
  max_luts: 1500  # the smallest core with this AUC hardly tells three prongs from two and four
