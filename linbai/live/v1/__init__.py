"""The rules of method version 1 that differ from today's. Its experiments finish under them."""
