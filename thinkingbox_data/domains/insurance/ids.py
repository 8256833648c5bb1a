"""Ids of new rows. They follow from the row's contents, so the order of calls does not matter."""

from hashlib import sha256


def hashed_id(prefix: str, *parts: str, length: int = 8) -> str:
    return prefix + sha256("_".join(parts).encode()).hexdigest()[:length].upper()
