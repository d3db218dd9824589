"""Events out: the outbox, and sending it.

It may import `results`, `access` and `storage`.
"""
