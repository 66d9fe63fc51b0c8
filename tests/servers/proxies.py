"""These proxies join every client to one loopback server, whatever address it asks for."""

import asyncio
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit


def socks_proxy(target):
    async def greet(reader, writer):
        await reader.read(300)
        writer.write(b"\x05\x00")
        request = await reader.read(300)
        writer.write(b"\x05\x00\x00\x01" + bytes(6))
        return request

    return _proxy("socks5", greet, target)


def http_proxy(target):
    async def greet(reader, writer):
        request = await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        return request

    return _proxy("http", greet, target)


@asynccontextmanager
async def _proxy(scheme, greet, target):
    """Run a proxy, and yield its URL and the list of its clients' requests."""
    requests, writers = [], []

    async def join(reader, writer):
        requests.append(await greet(reader, writer))
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", urlsplit(target).port)
        writers.extend([writer, far_writer])
        await asyncio.gather(_pipe(reader, far_writer), _pipe(far_reader, writer))

    async with await asyncio.start_server(join, "127.0.0.1", 0) as server:
        try:
            yield f"{scheme}://127.0.0.1:{server.sockets[0].getsockname()[1]}", requests
        finally:
            for writer in writers:
                writer.close()


async def _pipe(reader, writer):
    with suppress(ConnectionError):
        while data := await reader.read(65536):
            writer.write(data)
    writer.close()
