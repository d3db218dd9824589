"""Keys, sessions and signing secrets.

It may import `storage`.
"""
