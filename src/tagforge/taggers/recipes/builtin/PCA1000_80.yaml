format: 1
description: Mass-decorrelated network, trained near 80 GeV on jets above 1000 GeV (arXiv:1709.01087)
sample: the jets of `tagforge simulate pca1000_80`
features: [tau1_b05, tau1_b1, tau1_b2, tau2_b05, tau2_b1, tau2_b2, tau3_b05, tau3_b1, tau3_b2,
           tau4_b05, tau4_b1, tau4_b2, tau5_b05, tau5_b1, tau5_b2, tau6_b1, tau6_b2]
mass: [65, 105]
pt: [1000, inf]
balance: labels
decorrelation:
  pt: [500, 1000]
  mass_bins: 64  # our choice
  fewest_jets: 300  # our choice
attempts: 5
network:
  hidden: [512, 32]
  scaling: none
  optimizer: rmsprop
  learning_rate: 0.001
  schedule: plateau
  plateau: 3
  patience: 5
  epochs: 100
  batch: 128  # our choice
methods: [distil]
