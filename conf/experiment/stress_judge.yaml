# @package _global_
# 128 hard benchmarks with a fallible judge: few gold labels, rare events, labels on whole clusters, judge errors that vary by cluster.
defaults:
  - override /methods: [cr2, ppi, robust]

simulator:
  prompts: 25
  icc: 0.05
  false_negative: 0.1

hydra:
  sweeper:
    params:
      simulator.clusters: 12,40
      simulator.mean: 0.02,0.05,0.2,0.6
      simulator.gold_labels: 50,150
      simulator.gold_by: prompts,clusters
      simulator.false_positive: 0.01,0.1
      simulator.judge_icc: 0,0.3
