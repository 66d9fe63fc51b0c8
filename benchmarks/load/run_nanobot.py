"""This script starts nanobot's gateway, in its own environment. Its arguments are TELEGRAM_URL MODEL_URL."""

import json
import os
import sys
from pathlib import Path


def refuse_other_hosts(event: str, arguments: tuple) -> None:
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", b"127.0.0.1", "localhost", None):
        raise OSError(f"The benchmark allows loopback only, not {arguments[0]}")


def main(telegram_url: str, model_url: str) -> None:
    sys.addaudithook(refuse_other_hosts)
    import tiktoken
    from telegram.ext import Application

    # It has no setting for the Bot API's address, and would download its vocabulary.
    builder = Application.builder
    Application.builder = lambda: builder().base_url(f"{telegram_url}/bot")
    ranks = {bytes([byte]): byte for byte in range(256)}
    vocabulary = tiktoken.Encoding("bytes", pat_str=r"\s*\S+|\s+", mergeable_ranks=ranks, special_tokens={})
    tiktoken.get_encoding = lambda name: vocabulary

    config = {
        "agents": {"defaults": {"model": "any", "provider": "custom", "dream": {"enabled": False}}},
        "providers": {"custom": {"apiKey": "none", "apiBase": model_url}},
        "channels": {
            "telegram": {"enabled": True, "token": os.environ["TELEGRAM_BOT_TOKEN"], "allowFrom": ["*"]},
            "websocket": {"enabled": False},
        },
        "gateway": {"heartbeat": {"enabled": False}},
        "tools": {"web": {"enable": False}, "exec": {"enable": False}},
    }
    Path("nanobot.json").write_text(json.dumps(config))
    from nanobot.cli.commands import app

    app(["gateway", "--config", "nanobot.json"])


if __name__ == "__main__":
    main(*sys.argv[1:])
