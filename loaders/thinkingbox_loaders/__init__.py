"""Datasets in and out: task suites, stored runs and the Hub."""
