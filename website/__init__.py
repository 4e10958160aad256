"""The course as a static website. See docs/teaching.md."""
