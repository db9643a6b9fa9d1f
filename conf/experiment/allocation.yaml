# @package _global_
# The four synthetic scenarios of Longjohn et al.: how many of 100 prompts succeed over 95% of the time?
defaults:
  - override /simulator: fixed
  - override /study: allocation

simulator:
  sizes: [5, 45, 50]
study:
  budgets: [500, 1000, 2000, 5000, 10000]

hydra:
  sweeper:
    params:
      # All succeed; all fail; 50 are at 0.75; 5 are at 0.93.
      simulator.thetas: >-
        [0.999999,0.999999,0.999999],[0.000001,0.000001,0.000001],
        [0.75,0.75,0.999999],[0.93,0.999999,0.999999]
