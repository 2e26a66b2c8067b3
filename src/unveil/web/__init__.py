"""The local before/after page."""

from unveil.web.server import serve

__all__ = ["serve"]
