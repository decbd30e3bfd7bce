format: 1
description: Generic anti-QCD network on the whitened logarithms of 17 N-subjettiness variables, mass and pT
features: [tau1_b05, tau1_b1, tau1_b2, tau2_b05, tau2_b1, tau2_b2, tau3_b05, tau3_b1, tau3_b2,
           tau4_b05, tau4_b1, tau4_b2, tau5_b05, tau5_b1, tau5_b2, tau6_b1, tau6_b2, mass, pt]
network:
  hidden: [64, 32]
  logarithms: true
  scaling: whiten
  learning_rate: 0.006
  weight_decay: 0.25
  batch: 256
  epochs: 40
methods: [distil]
