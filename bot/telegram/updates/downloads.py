"""Fetches from Telegram the files that came with a question."""

import asyncio
from itertools import islice

from telegram import Bot
from telegram.error import BadRequest, Forbidden, RetryAfter, TelegramError

from askhop.core.translator import Failure
from askhop.runtime.backoff import backoff_delays
from bot.telegram.delivery.chat import seconds_to_wait
from memory.turn_records import Attachment

MAX_MEGABYTES = 20
RETRIES = 3


async def download(bot: Bot, file: Attachment) -> bytes:
    if file.size > MAX_MEGABYTES * 2**20:
        raise Failure("document_large", name=file.name, megabytes=MAX_MEGABYTES)
    delays = islice(backoff_delays(), RETRIES)
    while True:
        try:
            return bytes(await (await bot.get_file(file.file_id)).download_as_bytearray(read_timeout=120))
        except TelegramError as error:
            if isinstance(error, BadRequest | Forbidden) or (delay := next(delays, None)) is None:
                raise Failure("download") from None
            await asyncio.sleep(seconds_to_wait(error) if isinstance(error, RetryAfter) else delay)
