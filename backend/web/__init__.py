"""The API and the dashboard: each route parses, calls one function of a subject, and renders.

No SQL here. It may import every subject, and not the worker.
"""
