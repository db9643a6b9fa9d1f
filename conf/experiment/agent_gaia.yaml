# @package _global_
# Synthetic, shaped like GAIA: how many of 165 tasks, at 3 levels, are solved over 75% of the time? With exact and lenient judges.
# The threshold, the sizes of the groups and the rates are made up.
defaults:
  - override /study: allocation

simulator:
  sizes: [55, 85, 25]
  mean: 0.35
  icc: 0.15
  prompt_icc: 0.6
study:
  threshold: 0.75
  budgets: [500, 1000, 2000, 4000]
  batch: 10

hydra:
  sweeper:
    params:
      simulator.false_positive: 0,0.1
