"""Limits on the arms that are encoded and sought."""

MAX_ARMS = 10_000
MAX_FEATURES = 1_024
MAX_CELLS = 1_000_000  # arms times encoded features
MAX_TOP = 100
