"""Case expansion: candidates, their features and F1. Start at `pipeline.expansion`."""
