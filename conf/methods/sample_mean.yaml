defaults:
  - /schema/sample_mean@sample_mean
