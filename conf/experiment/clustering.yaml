# @package _global_
# bhm_esc on five clusters of 20 prompts, as their embeddings run together and prompts differ within them.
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
