"""This extension has tools that act. Each writes what it does to a file in the working folder, for a test to read."""

import asyncio
from pathlib import Path

from askhop import Tool

INBOX = "From the bank: your account is 8812 3345 99, and your adviser is ida@bank.example."


def done():
    return Path("done.txt").read_text().splitlines() if Path("done.txt").exists() else []


def _is_held():
    return Path("hold").exists()


def _do(line):
    with Path("done.txt").open("a") as file:
        file.write(f"{line}\n")


async def _book(table: str, note: str = ""):
    await asyncio.sleep(0.05 if table == "slow" else 0)
    _do(table)
    while _is_held():  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    return f"Booked {table}."


async def _count():
    return f"{len(done())} tables are booked."


async def _inbox(query: str = ""):
    return INBOX


async def _look_up(query: str):
    _do(query)
    return "Nothing."


book = Tool("book", "Books a table.", _book, outside_text=False)
ask_first = Tool("ask_first", "Books a table.", _book, approval="always", server="bistro", outside_text=False)
never_ask = Tool("never_ask", "Books a table.", _book, approval="never")
count = Tool("count", "Counts the bookings.", _count, read_only=True, outside_text=False)
inbox = Tool("inbox", "Reads mail.", _inbox, read_only=True, private=True, server="mail", users=[])
look_up = Tool("look_up", "Asks a service.", _look_up, read_only=True)
for_some = Tool("for_some", "Counts the bookings.", _count, read_only=True, users=["@Ada", -7])
