"""Rewards in, by signed webhook. Start at `deliveries.receive`.

It may import `traffic` and what that may.
"""
