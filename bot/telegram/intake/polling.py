"""This is our own polling loop. The library's acknowledges updates that are only in memory, which a crash loses."""

import asyncio
import logging
import warnings
from collections.abc import Awaitable, Callable

from telegram import Bot
from telegram.error import Conflict, EndPointNotFound, InvalidToken, RetryAfter, TelegramError

from askhop.core.translator import Failure
from askhop.runtime.backoff import backoff_delays
from bot.telegram.delivery.sending import seconds_to_wait
from bot.telegram.intake.incoming import UPDATE_KINDS, RawUpdate
from memory.database import StorageError

log = logging.getLogger(__name__)


async def poll(
    bot: Bot, receive: Callable[[RawUpdate], Awaitable[None]], seconds: int, beat: Callable[[], None]
) -> None:
    warnings.filterwarnings("ignore", "Please use 'Bot.get_updates'")
    # The first poll does not wait, so that we soon know that updates flow.
    offset, wait, delays = None, 0, backoff_delays(longest=10)
    while True:
        delay = next(delays)
        try:
            # A half-open connection never answers, so there is a deadline beyond the long poll's own.
            async with asyncio.timeout(seconds + min(seconds, 10)):
                updates = await _get_updates(bot, offset, wait)
            # Telegram may number updates afresh after a silent week, so a spent offset is not kept.
            offset = None
            for update in updates:
                await receive(update)
                offset = update["update_id"] + 1
            wait, delays = seconds, backoff_delays(longest=10)
            beat()
            continue
        except (InvalidToken, EndPointNotFound):
            raise Failure("bad_token") from None
        except Conflict as error:
            log.error("A second copy of this bot is using the same token, and one of them must stop: %s", error)
        except RetryAfter as error:
            delay = seconds_to_wait(error)
        except (TelegramError, TimeoutError) as error:
            log.warning("Polling failed (%s); reconnecting in %.1f s", type(error).__name__, delay)
        except StorageError as error:
            log.error("The database cannot be written (%s); new messages wait at Telegram", error)
        await asyncio.sleep(delay)


async def _get_updates(bot: Bot, offset: int | None, seconds: int) -> list[RawUpdate]:
    """Fetch updates unparsed, since one that the library cannot read would fail the whole batch, for ever."""
    wanted = {"offset": offset, "timeout": seconds, "allowed_updates": UPDATE_KINDS}
    return list(await bot.do_api_request("get_updates", wanted, read_timeout=seconds + 10))
