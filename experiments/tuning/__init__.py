"""What experiments/tune_robust.py works with: its scenarios, their kept statistics, and its search."""
