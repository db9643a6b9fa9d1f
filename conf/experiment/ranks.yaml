# @package _global_
# Rank intervals, weighting schemes and dependence tests, as models differ more in which clusters they are good at.
defaults:
  - override /study: ranking

replications: 1000
simulator:
  models: 8
  clusters: 12
  size_spread: 0.5

hydra:
  sweeper:
    params:
      simulator.interaction_sd: 0,0.3,1,2
