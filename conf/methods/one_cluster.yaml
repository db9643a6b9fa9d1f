defaults:
  - /schema/one_cluster@one_cluster
