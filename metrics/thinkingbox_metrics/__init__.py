"""Scores, comparisons, plots and the report."""
