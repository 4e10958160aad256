"""Checks on a table, none of which fits a model. See docs/assess.md."""
