# @package _global_
# Two models, equal or 5 points apart, looked at after every 10 clusters up to 200.
defaults:
  - override /study: paired_looks

hydra:
  sweeper:
    params:
      simulator.gap: 0,0.05
