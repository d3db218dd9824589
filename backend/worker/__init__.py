"""What drives the work: the thread, Celery, sweeps and pacing.

The work itself is in `learning` and `subscriptions`. It may not import `web`.
"""
