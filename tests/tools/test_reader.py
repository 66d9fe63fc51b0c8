"""The resolver and the transport are fakes, so that nothing is sent even if a guard fails."""

import asyncio
import gzip
import ssl
from datetime import UTC, datetime, timedelta
from functools import partial

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from askhop.text.passages import MAX_PASSAGES
from askhop.tools.registry import observe
from askhop.tools.tool import Tool, ToolContext
from askhop.tools.web.download import MAX_BYTES, MAX_REDIRECTS, Downloader
from askhop.tools.web.reader import Reader
from strategies.records import Source
from tests.tools.proxies import http_proxy, socks_proxy

PUBLIC, ALSO_PUBLIC = "93.184.216.34", "2606:2800:220:1::1"


def reply(body=b"Hello.", status=200, type="text/plain", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    stream = httpx.ByteStream(body) if isinstance(body, bytes) else body
    return httpx.Response(status, headers={"content-type": type, **headers}, stream=stream)


class Site:
    """Gives its replies in turn, and a short text after them."""

    def __init__(self, *replies, hosts=None):
        self.replies, self.hosts, self.requests = list(replies), hosts or {}, []
        self.downloader = Downloader("askhop", self.resolve, httpx.MockTransport(self.answer))

    async def resolve(self, host):
        return self.hosts.get(host, [PUBLIC])

    def answer(self, request):
        self.requests.append(request)
        answer = self.replies.pop(0) if self.replies else reply()
        if isinstance(answer, Exception):
            raise answer
        return answer

    async def read(self, text="https://site.test/", seconds=20):
        return await observe(
            Tool("read", "", partial(Reader(self.downloader, seconds).read, context=ToolContext())), text, 30, 10_000
        )


class Endless(httpx.AsyncByteStream):
    def __init__(self, pause):
        self.pause = pause

    async def __aiter__(self):
        while True:
            await asyncio.sleep(self.pause)
            yield b"More words. " * 10_000


async def test_a_page_gives_its_main_text_and_the_passage_with_the_words_comes_first():
    paragraphs = "".join(f"<p>Part {n} is about the weather. {'It rains a lot here. ' * 20}</p>" for n in range(9))
    html = f"""<html><head><title>Bergen</title>
    <meta property="article:published_time" content="2023-05-06"></head>
    <body><nav><a href="/">Menu</a></nav><script>track()</script>
    <article>{paragraphs}<p>The funicular opened in 1918.</p></article></body></html>""".encode()
    site = Site(reply(html, type="text/html"), reply(html, type="text/html"))
    opening = await site.read()
    assert opening.text.startswith("Bergen:\nPart 0")
    assert "1918" not in opening.text
    assert opening.passages[-1].text.endswith("1918.")
    assert (opening.passages[0].source, opening.passages[0].date) == (
        Source("Bergen", "https://site.test/"),
        "2023-05-06",
    )
    assert not any("Menu" in p.text or "track" in p.text for p in opening.passages)
    assert "1918" in (await site.read("https://site.test/ funicular")).text[:720]


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("site.test/a", "https://site.test/a"),
        ("See (https://site.test/a).", "https://site.test/a"),
        ("[it](https://site.test/A_(b))", "https://site.test/A_(b)"),
        ("https://site.test/Acme_Inc.", "https://site.test/Acme_Inc."),
        ("总结https://site.test/a，谢谢", "https://site.test/a"),
    ],
)
async def test_the_url_is_found_however_it_is_written(text, url):
    assert (await Site().read(text)).passages[0].source.url == url


@pytest.mark.parametrize(
    ("body", "type"),
    [
        ("北京是首都".encode("gbk"), "text/plain; charset=GB2312"),
        ("<html><meta charset='gbk'><body><p>北京是首都</p></body></html>".encode("gbk"), "text/html"),
        ("北京是首都".encode("utf-16"), "text/plain; charset=latin-1"),
        ("北京是首都".encode(), "text/plain; charset=nonsense"),
    ],
)
async def test_the_encoding_of_a_page_is_honoured(body, type):
    assert (await Site(reply(body, type=type)).read()).passages[0].text == "北京是首都"


NOT_PUBLIC = """127.0.0.1 0.0.0.0 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 192.0.0.8
255.255.255.255 :: ::1 fe80::1 fc00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1
2002:a00:1:: 2001::1"""


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
async def test_an_address_that_is_not_public_is_refused_as_a_literal_or_behind_a_name(address):
    site = Site(hosts={"site.test": [PUBLIC, address]})
    for host in ("site.test", f"[{address}]" if ":" in address else address):
        assert "Only public" in (await site.read(f"http://{host}/")).text
    assert not site.requests


@pytest.mark.parametrize(
    "url",
    [
        "http://2130706433/",
        "http://0x7f.1/",
        "http://127.1/",
        "http://0177.0.0.1/",
        "http://127.0.0.1./",
        "http://me:password@site.test/",
        "http://site.test:99999/",
        "http://[bad/",
        "ftp://site.test/",
        "file:///notes.txt",
    ],
)
async def test_an_odd_url_is_refused_also_after_a_redirect(url, caplog):
    site = Site(reply(status=302, location=url))
    assert (await site.read(f"{url} words")).failed
    assert not site.requests
    assert (await site.read()).failed
    assert len(site.requests) == 1
    assert not caplog.records


async def test_a_name_is_resolved_and_checked_again_at_each_redirect():
    answers = [[PUBLIC], ["10.0.0.1"]]

    async def rebinding(host):
        return answers.pop(0)

    site = Site(reply(status=302, location="/next"))
    site.downloader = Downloader("askhop", rebinding, site.downloader.transport)
    assert "Only public" in (await site.read()).text
    assert [request.url.host for request in site.requests] == [PUBLIC]


async def test_requests_are_pinned_to_the_checked_address_and_carry_no_cookies():
    site = Site(reply(status=301, location="https://other.test:8443/b", set_cookie="id=1"))
    found = await site.read()
    assert [(str(r.url), r.headers["host"], r.extensions["sni_hostname"]) for r in site.requests] == [
        (f"https://{PUBLIC}/", "site.test", "site.test"),
        (f"https://{PUBLIC}:8443/b", "other.test:8443", "other.test"),
    ]
    assert "cookie" not in site.requests[1].headers
    assert found.passages[0].source.url == "https://other.test:8443/b"


async def test_the_next_address_is_tried_when_one_is_down():
    site = Site(httpx.ConnectError("down"), hosts={"site.test": [ALSO_PUBLIC, PUBLIC]})
    assert (await site.read()).passages
    assert [request.url.host for request in site.requests] == [PUBLIC, ALSO_PUBLIC]


async def test_redirects_are_capped():
    site = Site(*(reply(status=302, location="/again") for _ in range(50)))
    assert "too many" in (await site.read()).text
    assert len(site.requests) == MAX_REDIRECTS + 1


async def test_size_is_capped_before_and_after_decompression():
    bomb = Site(reply(gzip.compress(b"a" * MAX_BYTES * 4, 1), content_encoding="gzip"))
    assert (await bomb.downloader.get("https://site.test/")).body == b"a" * MAX_BYTES
    assert len((await Site(reply(Endless(0))).read()).passages) == MAX_PASSAGES


async def test_a_page_that_trickles_is_given_up():
    assert "did not load" in (await Site(reply(Endless(60))).read(seconds=0.05)).text


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (reply(status=404), "no such page"),
        (reply(type="image/png"), "image/png"),
        (reply(content_encoding="br"), "compressed"),
        (reply(b"", type="text/html"), "no readable text"),
        (httpx.ReadError("reset"), "cannot be reached"),
    ],
)
async def test_what_cannot_be_read_is_explained(answer, words):
    found = await Site(answer).read()
    assert words in found.text
    assert not found.passages


def tls_contexts(host, folder):
    key = ec.generate_private_key(ec.SECP256R1())
    name, now = x509.Name.from_rfc4514_string(f"CN={host}"), datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        .sign(key, hashes.SHA256())
        .public_bytes(pem := serialization.Encoding.PEM)
    )
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (file := folder / "site.pem").write_bytes(certificate + private)
    server, client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    server.load_cert_chain(file)
    client.load_verify_locations(file)
    return server, client


@pytest.mark.parametrize("proxy", [http_proxy, socks_proxy])
async def test_through_a_proxy_the_certificate_is_checked_against_the_name(proxy, tmp_path):
    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 6\r\n\r\nHello.")
        writer.close()

    server_tls, client_tls = tls_contexts("site.test", tmp_path)
    async with (
        await asyncio.start_server(answer, "127.0.0.1", 0, ssl=server_tls) as server,
        proxy(f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}") as (url, requests),
    ):
        site = Site()
        transport = httpx.AsyncHTTPTransport(proxy=url, verify=client_tls)
        site.downloader = Downloader("askhop", site.resolve, transport)
        assert (await site.read("https://site.test/")).passages[0].text == "Hello."
        assert (await site.read("https://other.test/")).failed
    assert b"site.test" not in requests[0]
