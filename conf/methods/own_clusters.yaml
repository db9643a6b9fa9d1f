defaults:
  - /schema/own_clusters@own_clusters
