# @package _global_
# 112 hard scenarios with other scores than pass or fail: grades near the top or bottom, skewed token counts, rare penalties, rare huge values.
defaults:
  - override /simulator: logit_normal
  - override /methods: [clt, cr2, cluster_bootstrap, robust]

simulator:
  icc: 0.1
  prompt_icc: 0.2

hydra:
  sweeper:
    params:
      simulator.units: rubric,lognormal,gamma,penalty
      simulator.clusters: 10,50
      simulator.prompts: 1,10
      simulator.mean: 0.1,0.9
      simulator.top_grade: 5,10
      simulator.score_cv: 0.5,2
      simulator.runaway: 0,0.005
