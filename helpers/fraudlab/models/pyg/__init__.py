"""Any PyG module as a fraud model, on each payment's latest neighbours. See docs/networks.md."""
