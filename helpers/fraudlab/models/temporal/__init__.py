"""The temporal graph network. See docs/networks.md."""
