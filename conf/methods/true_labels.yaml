defaults:
  - /schema/true_labels@true_labels
