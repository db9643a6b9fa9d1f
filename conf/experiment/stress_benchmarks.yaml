# @package _global_
# 96 hard suites: few clusters in a benchmark, unequal benchmarks, scores near 100%.
defaults:
  - override /methods: [clt, cr2, korn_graubard, robust]

simulator:
  prompts: 10
  size_spread: 0.5
  benchmark_spread: 3

hydra:
  sweeper:
    params:
      simulator: beta,two_point
      simulator.benchmarks: 2,7
      simulator.clusters: 3,10
      simulator.benchmark_ratio: 1,8
      simulator.mean: 0.5,0.9,0.98
      simulator.icc: 0.02,0.3
