"""This package is the Telegram channel.

`intake` stores each update, `worker` takes each stored turn to its answer, `rendering` formats that, and `delivery`
sends it. What a feature shows and does is in its own module of `features`, and `face` defines what it may declare.
"""
