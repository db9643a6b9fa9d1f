# @package _global_
# A fixed and a learned prior on each of 1,000 prompts, as the prompts' chances of success spread out.
defaults:
  - override /methods: [beta_binomial, robust]

methods:
  learned: { name: beta_binomial, prior: learned }
target: these_prompts
simulator:
  clusters: 1
  prompts: 1000
  generations: 5
  mean: 0.9
  icc: 0

hydra:
  sweeper:
    params:
      simulator.prompt_icc: 0,0.1,0.3,0.6,0.9
