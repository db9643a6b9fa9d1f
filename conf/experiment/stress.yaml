# @package _global_
# 288 hard scenarios: three distributions of cluster scores, few clusters, scores near 100%, unequal sizes.
hydra:
  sweeper:
    params:
      simulator: beta,logit_normal,two_point
      simulator.clusters: 5,10,30,100
      simulator.mean: 0.5,0.8,0.95,0.99
      simulator.icc: 0.01,0.1,0.3
      simulator.size_spread: 0,1
