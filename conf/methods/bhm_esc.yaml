defaults:
  - /schema/bhm_esc@bhm_esc
