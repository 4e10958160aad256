"""Case expansion. Start at `suspects` for known ids, or `pipeline.expansion` for closed cases."""
