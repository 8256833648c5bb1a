"""The official release of ThinkingBox-Bench: fetched at pinned commits, read as text, and built into a dataset."""
