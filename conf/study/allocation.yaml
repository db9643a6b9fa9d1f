# @package _global_
defaults:
  - /schema/allocation@study
  - override /methods: [round_robin, greedy, thompson, greedy_decoding]
  - _self_

target: these_prompts
replications: 250
