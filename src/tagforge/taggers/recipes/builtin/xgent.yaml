format: 1
description: Generic anti-QCD tagger on 17 N-subjettiness variables, mass and pT, a forest blended with four networks
features: [tau1_b05, tau1_b1, tau1_b2, tau2_b05, tau2_b1, tau2_b2, tau3_b05, tau3_b1, tau3_b2,
           tau4_b05, tau4_b1, tau4_b2, tau5_b05, tau5_b1, tau5_b2, tau6_b1, tau6_b2, mass, pt]
forest:
  rounds: 500
  max_depth: 5
  learning_rate: 0.1
  subsample: 0.7
  min_child_weight: 10
  l2: 10
  patience: 30
ensemble: 4
methods: [distil]
