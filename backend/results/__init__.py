"""What is said of an experiment: its claim, arms, history, forecast, warnings and export.

It only reads, and may import `storage`.
"""
