# @package _global_
# How well each interval covers each of the three targets, as generations are added.
defaults:
  - override /methods: [wilson, cr2, beta_pooled, beta_binomial, hierarchical, robust]

target: [new_clusters, new_prompts, these_prompts]
simulator:
  prompt_icc: 0.3

hydra:
  sweeper:
    params:
      simulator.generations: 1,2,5,10,25
