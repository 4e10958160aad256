"""The temporal graph network. See docs/temporal-network.md."""
