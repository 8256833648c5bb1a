"""What plays trials: models, episodes, campaigns, servers and the command line."""
