"""Run ThinkingBox-Bench, and grade agents on the database they leave behind."""
