"""The step (expire, snapshot, settle, plan, store) and its replay. Start at `step.advance`.

It may import every other subject.
"""
