# bhm_esc with the priors of Llewellyn et al.
defaults:
  - /schema/bhm_esc@bhm_esc_paper
  - _self_

bhm_esc_paper:
  preset: paper
