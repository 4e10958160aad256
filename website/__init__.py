"""The course as a static website. See docs/site.md."""
