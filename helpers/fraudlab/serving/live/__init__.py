"""Scoring payments one at a time, as they happen. See docs/serving.md."""
