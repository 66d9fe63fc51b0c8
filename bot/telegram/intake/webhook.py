"""The webhook takes the updates that Telegram posts to us. It posts each one again until we answer 200."""

import asyncio
import json
import logging
import re
import secrets
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from http import HTTPStatus

from telegram import Bot, WebhookInfo
from telegram.error import BadRequest, InvalidToken, TelegramError

from askhop.core.translator import Failure
from askhop.settings import Settings, secret
from bot.telegram.intake.incoming import UPDATE_KINDS, RawUpdate
from memory.database import StorageError

log = logging.getLogger(__name__)


def webhook_secret(settings: Settings) -> str:
    """Return what Telegram must send with each update. Raise a Failure if the settings allow no webhook."""
    if not settings.http.port:
        raise Failure("webhook_port")
    chosen = secret("TELEGRAM_WEBHOOK_SECRET") or secrets.token_urlsafe(32)
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,256}", chosen):
        raise Failure("webhook_secret")
    return chosen


class Webhook:
    def __init__(self, settings: Settings, bot: Bot) -> None:
        self._settings, self._secret = settings.telegram, webhook_secret(settings)
        self._bot = bot
        self._receive: Callable[[RawUpdate], Awaitable[None]] | None = None

    def admits(self, header: str) -> bool:
        return secrets.compare_digest(header.encode(errors="replace"), self._secret.encode())

    async def deliver(self, body: bytes) -> HTTPStatus:
        if not self._receive:
            return HTTPStatus.SERVICE_UNAVAILABLE
        if not (update := self._parse_update(body)):
            log.warning("The webhook got something that is not an update")
            return HTTPStatus.BAD_REQUEST
        try:
            await self._receive(update)
        except StorageError as error:
            log.error("The database cannot be written (%s); new messages wait at Telegram", error)
            return HTTPStatus.SERVICE_UNAVAILABLE
        return HTTPStatus.OK

    async def run(self, receive: Callable[[RawUpdate], Awaitable[None]], beat: Callable[[], None]) -> None:
        """Register, then keep asking Telegram whether it gets through. It stays registered after a stop."""
        self._receive = receive
        try:
            await self._stay_registered(beat)
        finally:
            self._receive = None  # The listener outlives the queue.

    async def _stay_registered(self, beat: Callable[[], None]) -> None:
        registered = False
        while True:
            try:
                if not registered:
                    registered = await self._register()
                if await self._is_delivering():
                    beat()
            except InvalidToken:
                raise Failure("bad_token") from None
            except TelegramError as error:
                log.warning("Telegram cannot be reached (%s)", type(error).__name__)
            await asyncio.sleep(self._settings.poll_seconds if registered else 2)

    def _parse_update(self, body: bytes) -> RawUpdate | None:
        try:
            update = dict(json.loads(body))
        except (ValueError, TypeError, RecursionError):
            return None
        return update if isinstance(update.get("update_id"), int) and 0 <= update["update_id"] < 2**63 else None

    async def _register(self) -> bool:
        try:
            # With one connection, Telegram sends an update only once we have stored the one before.
            return await self._bot.set_webhook(
                self._settings.webhook_url, max_connections=1, allowed_updates=UPDATE_KINDS, secret_token=self._secret
            )
        except BadRequest as error:
            raise Failure("webhook_refused", cause=error.message) from None

    async def _is_delivering(self) -> bool:
        info = await self._bot.get_webhook_info()
        if info.url != self._settings.webhook_url:
            log.error("A second copy of this bot has changed the webhook. Stop it, and restart this one")
        elif cause := delivery_error(info):
            log.error("Telegram cannot deliver to the webhook: %s", cause)
        else:
            return True
        return False


def delivery_error(info: WebhookInfo) -> str:
    """Say why updates are held up, if they are. Telegram reports its last error long after that has passed."""
    recent = info.last_error_date and datetime.now(UTC) - info.last_error_date < timedelta(minutes=5)
    return (info.last_error_message or "") if recent and info.pending_update_count else ""
