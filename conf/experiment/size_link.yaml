# @package _global_
# Large clusters are harder, so the micro and macro averages differ.
defaults:
  - override /methods: [clt, cr2, korn_graubard, hierarchical, robust]

average: [micro, macro]
simulator:
  size_spread: 1.0

hydra:
  sweeper:
    params:
      simulator.clusters: 30,300
      simulator.size_link: 0,0.25,0.5,0.75
