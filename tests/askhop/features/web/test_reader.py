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

from askhop.core.records import Source
from askhop.core.tool import Tool, ToolContext
from askhop.engine.toolkit import observe
from askhop.features.web.download import MAX_REDIRECTS, TEXT_MEGABYTES, Downloader
from askhop.features.web.reader import Reader, find_url_to_read
from askhop.settings import Settings
from tests.documents import pdf, words
from tests.servers.proxies import http_proxy, socks_proxy

PUBLIC, ALSO_PUBLIC = "93.184.216.34", "2606:2800:220:1::1"


def reply(body=b"Hello.", status=200, type="text/plain", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    stream = httpx.ByteStream(body) if isinstance(body, bytes) else body
    return httpx.Response(status, headers={"content-type": type, **headers}, stream=stream)


class Site:
    """A Site gives its replies in order, and a short text after them."""

    def __init__(self, *replies, hosts=None, allowed=()):
        self.replies, self.hosts, self.requests = list(replies), hosts or {}, []
        self.downloader = Downloader("askhop", self.resolve, httpx.MockTransport(self.answer), allowed)
        self.reader = None

    async def resolve(self, host):
        return self.hosts.get(host, [PUBLIC])

    def answer(self, request):
        self.requests.append(request)
        answer = self.replies.pop(0) if self.replies else reply()
        if isinstance(answer, Exception):
            raise answer
        return answer

    async def read(self, text="https://site.test/", seconds=20, tokens=10_000, **named):
        self.reader = self.reader or Reader(self.downloader, seconds)
        tool = Tool("read", "", partial(self.reader.read, context=ToolContext(result_tokens=tokens)))
        return await observe(tool, {"url": text, **named} if named else text, 60, tokens)


def page(body, head="<title>Bergen</title>"):
    return reply(f"<html><head>{head}</head><body>{body}</body></html>".encode(), type="text/html")


class Endless(httpx.AsyncByteStream):
    def __init__(self, pause):
        self.pause = pause

    async def __aiter__(self):
        while True:
            await asyncio.sleep(self.pause)
            yield b"More words. " * 10_000


PARAGRAPHS = [f"Day {n} is about the weather. {'It rains a lot here. ' * 20}".strip() for n in range(9)]
ARTICLE = "".join(f"<p>{text}</p>" for text in [*PARAGRAPHS, "The funicular opened in 1918."])


async def test_a_page_that_fits_is_read_whole_without_its_menus_and_is_fresh_each_time():
    head = '<title>Bergen</title><meta property="article:published_time" content="2023-05-06">'
    body = f'<div>Log in</div><nav><a href="/">Menu</a></nav><script>track()</script><main>{ARTICLE}</main>Open daily'
    site = Site(page(body, head))
    found = await site.read()
    assert found.text.split() == [
        *["Bergen", "(https://site.test/)", "2023-05-06:"],
        *" ".join([*PARAGRAPHS, "The funicular opened in 1918. Log in Open daily"]).split(),
    ]
    assert found.passages[0].source == Source("Bergen", "https://site.test/")
    assert (await site.read()).text.endswith("Hello.")


async def test_a_page_that_does_not_fit_comes_in_parts_or_by_goal_from_one_download():
    site = Site(page(ARTICLE))
    parts = [await site.read(tokens=500, part=part) for part in (0, 2, 3, 4)]
    assert [found.note.partition(";")[0] for found in parts[:3]] == [f"This is only part {n} of 3" for n in (1, 2, 3)]
    assert [p for found in parts for p in found.shown_passages] == list(parts[0].passages)
    assert parts[3].text == "There is no part 4. The last is part 3."
    by_words = await site.read("https://site.test/ funicular", tokens=500)
    assert by_words == await site.read(tokens=500, goal="funicular")
    assert by_words.shown_passages[-1].text.endswith("1918.")
    assert "the rest is left out. The whole has 3 parts" in by_words.note
    assert len(site.requests) == 1


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("<h2>Fares</h2><ol><li>One<li>Two</ol>", "## Fares\n\n1. One\n2. Two"),
        ('<ul><li><a href="../a_b c.pdf">Times</a></ul>', "- [Times](https://site.test/a_b%20c.pdf)"),
        ('<a href="javascript:go()">Go</a><img src="a.png" alt="A map">', "Go A map"),
        ("<table><tr><th>A<th>B<tr><td><td>2</table>", "| A | B |\n| --- | --- |\n|  | 2 |"),
        ("<table><tr><td><h2>Laid out</h2><p>Text</table>", "## Laid out\n\nText"),
        ("<div><span>Model 3</span><span>19 EUR</span></div>", "Model 3 19 EUR"),
        ("10<sup>5</sup> for <del>800</del>650", "10<sup>5</sup> for ~~800~~650"),
        ("<pre>if a:\n    <span>b</span><span>()</span></pre>", "```\nif a:\n    b()\n```"),
        pytest.param("<div>" * 1000 + "Deep", "Deep", id="deep"),
        pytest.param("<i></i>" * 60_000 + "Last", "Last", id="huge"),
    ],
)
async def test_a_page_keeps_its_structure_beside_an_article(body, text):
    found = await Site(page(f"<article>{PARAGRAPHS[0]}</article>{body}")).read("https://site.test/en/fares")
    assert found.text.partition(PARAGRAPHS[0])[2].strip() == text


async def test_a_page_with_little_else_keeps_its_menus():
    found = await Site(page('<nav><a href="/hours">Hours</a></nav>Welcome')).read()
    assert "[Hours](https://site.test/hours)" in found.text


@pytest.mark.parametrize("type", ["application/pdf", "application/octet-stream"])
async def test_a_pdf_is_read_with_its_page_numbers(type):
    found = await Site(reply(pdf(words("Fares rise."), "", words("The line closes.")), type=type)).read(
        "https://site.test/7"
    )
    assert found.text == (
        "7.pdf, p. 1 (https://site.test/7): Fares rise.\n\n7.pdf, p. 3 (https://site.test/7): The line closes."
    )


@pytest.mark.parametrize(
    ("url", "opens"),
    [
        ("http://WIKI.lan:3000/", True),
        ("http://10.0.0.1:8080/", True),
        ("https://files.lan/", True),
        ("http://[fc00::1]/", True),
        ("http://10.0.0.1/", False),
        ("http://files.lan/", False),
        ("http://sub.wiki.lan/", False),
        ("http://me:password@wiki.lan/", False),
    ],
)
async def test_only_the_listed_private_hosts_open_also_after_a_redirect(url, opens):
    allowed = Settings(tools={"allowed_hosts": "Wiki.LAN, 10.0.0.1:8080, files.lan:443, [FC00::1]"}).tools.allowed_hosts
    hosts = dict.fromkeys(["wiki.lan", "sub.wiki.lan", "files.lan"], ["10.0.0.2"])  # noqa: RUF024
    for first, replies in ((url, []), ("http://wiki.lan/", [reply(status=302, location=url)])):
        site = Site(*replies, hosts=hosts, allowed=allowed)
        assert (await site.read(first)).failed != opens
        assert len(site.requests) == len(replies) + opens


@pytest.mark.parametrize("host", ["http://wiki.lan", "wiki.lan/docs", "*.lan", "wiki.lan:99999", "10.0.0.0/8"])
def test_an_allowed_host_that_could_never_match_is_refused(host):
    with pytest.raises(ValueError, match="a host, or a host and its port"):
        Settings(tools={"allowed_hosts": [host]})


async def test_the_settings_open_a_host_on_this_machine(toolbox, server):
    url = f"{server.url}/missing"
    assert "tools.allowed_hosts" in (await (await toolbox())("read", url)).text
    call = await toolbox(tools={"allowed_hosts": [server.url.removeprefix("http://")]})
    assert "HTTP 404" in (await call("read", url)).text


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("site.test/a", "https://site.test/a"),
        ("See (https://site.test/a).", "https://site.test/a"),
        ("[it](https://site.test/A_(b))", "https://site.test/A_(b)"),
        ("https://site.test/Acme_Inc.", "https://site.test/Acme_Inc."),
        ('{"url": "site.test/a", "goal": "https://other.test/"}', "https://site.test/a"),
        ("总结https://site.test/a，谢谢", "https://site.test/a"),
    ],
)
async def test_the_url_is_found_however_it_is_written(text, url):
    assert (await Site().read(text)).passages[0].source.url == find_url_to_read(text) == url


@pytest.mark.parametrize(
    ("written", "url"),
    [
        ("https://site.test/annual report.txt", "https://site.test/annual%20report.txt"),
        ("site.test/Acme_Inc.", "https://site.test/Acme_Inc."),
    ],
)
async def test_the_url_of_a_native_call_is_opened_whole(written, url):
    assert (await Site().read({"url": written})).passages[0].source.url == url
    assert find_url_to_read({"url": written}).endswith(written)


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


async def test_size_is_capped_before_and_after_decompression_and_the_model_is_told():
    limit = TEXT_MEGABYTES * 2**20
    bomb = Site(reply(gzip.compress(("a" + "北" * limit).encode(), 1), content_encoding="gzip"))
    download = await bomb.downloader.get("https://site.test/")
    assert download.truncated
    assert download.body.decode() == "a" + "北" * (limit // 3 - 1)
    assert "Only the first 3 MB" in (await Site(reply(Endless(0))).read()).text
    assert "limit is 20 MB" in (await Site(reply(Endless(0), type="application/pdf")).read()).text


async def test_a_page_that_trickles_is_given_up():
    assert "did not load" in (await Site(reply(Endless(60))).read(seconds=0.05)).text


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (reply(status=404), "no such page"),
        (reply(type="image/png"), "image/png"),
        (reply(b"%PDF-1.4 and no more", type="application/pdf"), "damaged"),
        (reply(bytes(range(256)), type="application/zip"), "cannot read"),
        (reply(content_encoding="br"), "compressed"),
        (reply(b"", type="text/html"), "no readable text"),
        (httpx.ReadError("reset"), "cannot be reached"),
    ],
)
async def test_what_cannot_be_read_is_explained(answer, words):
    found = await Site(answer).read()
    assert words in found.text
    assert found.failed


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
