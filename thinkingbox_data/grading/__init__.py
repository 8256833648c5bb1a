"""From what a trial did to its verdict."""
