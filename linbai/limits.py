"""Limits on the arms that are encoded."""

MAX_ARMS = 10_000
MAX_FEATURES = 1_024
MAX_CELLS = 1_000_000  # arms times encoded features
