defaults:
  - /schema/recorded@_here_
