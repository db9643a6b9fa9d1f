# @package _global_
defaults:
  - /schema/clustering@study
  - override /methods: [bhm_esc, one_cluster, sample_mean, true_labels, own_clusters]
  - _self_

target: new_prompts
average: macro
replications: 200
