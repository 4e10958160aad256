"""How a model has done since it was trained. See docs/your-week.md."""

from fraudlab.monitoring.figures import monitor
from fraudlab.monitoring.report import monitoring_page, save_monitoring, summary

__all__ = ["monitor", "monitoring_page", "save_monitoring", "summary"]
