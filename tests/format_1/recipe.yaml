format: 1
name: forest
description: A small anti-QCD forest on seven features
features: [tau1_b1, tau2_b05, tau2_b1, tau3_b1, tau4_b1, mass, pt]
forest:
  rounds: 60
  max_depth: 4
  learning_rate: 0.3
  min_child_weight: 10
  patience: 10
methods: [prune]
build:
  max_luts: 400
