"""What a strategy can use beside the model: search, Wikipedia, Python, web pages, Wolfram|Alpha and MCP."""

from askhop.tools.toolbox import open_tools

__all__ = ["open_tools"]
