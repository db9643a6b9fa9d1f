# @package _global_
# Synthetic, shaped like MT-Bench: how many of 80 prompts are won over 75% of the time? With exact and fallible judges.
# Only the size and the threshold come from that use; the rates are made up.
defaults:
  - override /study: allocation

simulator:
  clusters: 8
  prompts: 10
  mean: 0.65
  icc: 0.05
  prompt_icc: 0.4
  false_negative: ${simulator.false_positive}
study:
  threshold: 0.75
  prior: [1, 1]
  budgets: [400, 800, 2000, 4000]
  batch: 10

hydra:
  sweeper:
    params:
      simulator.false_positive: 0,0.1
