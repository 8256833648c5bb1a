"""Fills a dataset's prompt templates."""

import re


def fill(template: str, **values: str) -> str:
    """Unlike `str.format`, it evaluates nothing and leaves other braces alone."""
    return re.sub(r"\{(\w+)\}", lambda match: values.get(match[1], match[0]), template)
