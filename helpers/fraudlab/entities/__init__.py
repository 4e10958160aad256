"""Entity resolution: reading records, blocking and linkage. Start at `pipeline.resolution`."""
