"""Agents that are not ours: a Python function, an MCP client, or an OpenEnv client."""
