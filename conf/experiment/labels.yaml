# @package _global_
# What cluster labels cost when they are wrong, too coarse or too fine.
defaults:
  - override /methods: [clt, cr2, hierarchical, robust]

simulator:
  icc: 0.2

hydra:
  sweeper:
    params:
      simulator.label_merge: 1,5
      simulator.label_split: 1,4
      simulator.label_noise: 0,0.1,0.3,0.6,1
