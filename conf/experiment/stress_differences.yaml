# @package _global_
# 144 hard scenarios for two equal models: few or unequal clusters, scores near 100%, models that are good at different clusters.
defaults:
  - override /study: comparison

replications: 10000
simulator:
  models: 2
  gap: 0

hydra:
  sweeper:
    params:
      simulator.clusters: 5,10,30,100
      simulator.prompts: 3,20
      simulator.mean: 0.5,0.9,0.99
      simulator.interaction_sd: 0,0.5,2
      simulator.size_spread: 0,1
