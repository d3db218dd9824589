"""Which user ids stand for a person."""

# What a site's bug makes of a missing id. Taken as ids, they would make many visitors one.
_PLACEHOLDERS = frozenset(
    ("undefined", "null", "none", "nil", "nan", "(null)", "<nil>", "[object object]", "")
)


def is_placeholder(user_id: object) -> bool:
    return isinstance(user_id, str) and user_id.strip().strip("\"'").lower() in _PLACEHOLDERS
