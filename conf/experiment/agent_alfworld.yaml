# @package _global_
# Synthetic, shaped like ALFWorld: how many of 134 tasks, of 6 kinds, are solved over 75% of the time? With exact and lenient judges.
# The threshold, the sizes of the groups and the rates are made up.
defaults:
  - override /study: allocation

simulator:
  sizes: [23, 23, 22, 22, 22, 22]
  mean: 0.7
  icc: 0.1
  prompt_icc: 0.5
study:
  threshold: 0.75
  budgets: [400, 800, 1600, 3200]
  batch: 10

hydra:
  sweeper:
    params:
      simulator.false_positive: 0,0.1
