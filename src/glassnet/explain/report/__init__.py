"""One self-contained HTML page that explains a model."""

from glassnet.explain.report.page import write_report

__all__ = ["write_report"]
