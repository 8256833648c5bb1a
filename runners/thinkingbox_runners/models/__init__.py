"""Models behind one protocol: APIs, and local servers that we start."""
