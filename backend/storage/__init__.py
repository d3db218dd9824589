"""Tables, typed records and transactions: the only code that tells SQLite from PostgreSQL.

It imports no subject.
"""
