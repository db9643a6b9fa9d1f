# @package _global_
# 144 hard designs with a crossed factor, such as attacks: few clusters or attacks, rare events, attacks that never work, missing results.
defaults:
  - override /methods: [clt, cr2, two_way, robust]

simulator:
  prompts: 2
  icc: 0.3
  prompt_icc: 0.2
  crossed_interaction: 0.1

hydra:
  sweeper:
    params:
      simulator.crossed_shape: beta,two_point
      simulator.clusters: 6,30
      simulator.crossed_values: 3,8,20
      simulator.mean: 0.03,0.5,0.9
      simulator.crossed_icc: 0.02,0.4
      simulator.missing_cells: 0,0.3
