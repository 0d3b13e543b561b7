"""The registry's records, in SQLAlchemy Core.

Queries are functions of a connection, so the caller decides what shares a transaction.
"""
