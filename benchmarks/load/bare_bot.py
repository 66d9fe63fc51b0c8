"""This is the least bot that answers, with no memory or rendering. Its arguments are TELEGRAM_URL MODEL_URL."""

import asyncio
import os
import sys

from openai import AsyncOpenAI
from telegram import Update
from telegram.error import RetryAfter
from telegram.ext import Application, MessageHandler, filters


def main(telegram_url: str, model_url: str) -> None:
    client = AsyncOpenAI(base_url=model_url, api_key="none")

    async def answer(update: Update, _: object) -> None:
        messages = [{"role": "user", "content": update.message.text}]
        completion = await client.chat.completions.create(model="any", messages=messages)
        while True:
            try:
                await update.message.reply_text(completion.choices[0].message.content)
                return
            except RetryAfter as error:
                await asyncio.sleep(error.retry_after)

    builder = Application.builder().token(os.environ["TELEGRAM_BOT_TOKEN"]).base_url(f"{telegram_url}/bot")
    application = builder.concurrent_updates(True).build()
    application.add_handler(MessageHandler(filters.TEXT, answer))
    application.run_polling()


if __name__ == "__main__":
    main(*sys.argv[1:])
