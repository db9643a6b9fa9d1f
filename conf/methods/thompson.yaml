defaults:
  - /schema/thompson@thompson
