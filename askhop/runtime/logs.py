"""Logs that hold no secrets and no message text, at any level."""

import logging
import os
import re

_SECRET_NAME = re.compile(r"TOKEN$|_KEY$|SECRET$|APP_ID$|PASSWORD$")
_SECRET_SHAPE = re.compile(r"\d{5,}(?::|%3A)[\w-]{30,}|\bsk-[\w*-]{8,}|(?<=://)[^/\s@]+:[^/\s@]+(?=@)")


def redact(text: str) -> str:
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and len(value.strip()) >= 8:
            text = text.replace(value.strip(), "[secret]")
    return _SECRET_SHAPE.sub("[secret]", text)


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


def start_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Redacting("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    # Below ERROR, libraries log URLs, queries and whole messages. The level applies to our packages alone.
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.captureWarnings(True)
    # It logs a traceback for each error page of a gateway, which we report in a line.
    logging.getLogger("telegram").setLevel(logging.CRITICAL)
    for package in ("askhop", "bot", "memory"):
        logging.getLogger(package).setLevel(level.upper())
