defaults:
  - /schema/greedy_decoding@greedy_decoding
