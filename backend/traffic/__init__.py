"""Suggest and reward: the rules, and the shared transaction that applies them.

It may import `experiments` and what that may.
"""
