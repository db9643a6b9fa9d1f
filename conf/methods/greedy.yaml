defaults:
  - /schema/greedy@greedy
