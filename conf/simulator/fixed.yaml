defaults:
  - /schema/fixed@_here_
