"""HTTP for tools: requests to known services, and the reader of pages at any address."""

from askhop.tools.web.services import check_status, explain_network_errors, get_json, user_agent

__all__ = ["check_status", "explain_network_errors", "get_json", "user_agent"]
