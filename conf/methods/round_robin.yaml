defaults:
  - /schema/round_robin@round_robin
