# @package _global_
# Synthetic, shaped like JailbreakBench: how many of 100 prompts are refused over 95% of the time? With exact and fallible judges.
# Only the size and the threshold come from that use; the rates are made up.
defaults:
  - override /study: allocation

simulator:
  clusters: 10
  prompts: 10
  mean: 0.9
  icc: 0.05
  prompt_icc: 0.5
study:
  threshold: 0.95
  budgets: [500, 1000, 2000, 5000]
  batch: 10

hydra:
  sweeper:
    params:
      simulator.false_positive: 0,0.05
      simulator.false_negative: 0,0.05
