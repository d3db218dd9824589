"""Create, change, pause, close and delete an experiment, and withdraw its arms.

It may import `subscriptions`, to announce events, and what that may.
"""
