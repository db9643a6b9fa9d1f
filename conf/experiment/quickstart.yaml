# @package _global_
# Where the usual error bar fails: two distributions of cluster scores, few or many clusters, weak to strong correlation.
defaults:
  - override /methods: [clt, wilson, cr0, cr2, hierarchical, robust]

simulator:
  size_spread: 0.5

hydra:
  sweeper:
    params:
      simulator: beta,two_point
      simulator.clusters: 10,50
      simulator.icc: 0,0.05,0.1,0.2,0.3
