# @package _global_
# How well bhm_esc finds five clusters of 20 prompts, as their embeddings overlap more and their prompts differ more.
defaults:
  - override /simulator: fixed
  - override /methods: [bhm_esc, bhm_esc_paper, one_cluster, sample_mean, true_labels, own_clusters]
  - override /study: clustering

simulator:
  generations: 25

hydra:
  sweeper:
    params:
      simulator.prompt_icc: 0,0.2
      simulator.separation: 0,0.5,1,2
