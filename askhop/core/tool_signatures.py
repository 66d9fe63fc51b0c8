"""This module passes on `read_signature`, which lives in tool_arguments.py."""

from askhop.core.tool_arguments import read_signature

__all__ = ["read_signature"]
