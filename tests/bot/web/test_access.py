"""Nobody gets a page without a session of their own, and no other site can use one."""

import os
import re

import pytest

from askhop.core.translator import Failure
from askhop.settings import load_settings
from bot.web.routes import PAGES
from memory import sessions
from tests.acting_tools import done
from tests.bot.conftest import reply_to, running
from tests.bot.web.conftest import Client, get_link, signed_in
from tests.conftest import on_both
from tests.servers.model import PICTURE, Calls


def list_addresses(*, with_ids=False):
    """List every route that needs a session, with 1 for each id."""
    for method, pattern, _ in PAGES:
        path = re.sub(r"\{\w+:([a-z]+)\|[^}]*\}", r"\1", pattern.replace("{key}", "d{key}"))
        if "{" in path or not with_ids:
            yield method, re.sub(r"\{[^}]*\}", "1", path)


async def list_statuses(client, **options):
    return {(await client.request(method, path, **options)).status_code for method, path in list_addresses()}


async def test_no_page_is_served_without_a_session(world, address, client):
    await client.ask("Hello?")
    async with Client(address) as stranger:
        assert await list_statuses(stranger) == {401}
        assert (await stranger.get("/health")).json()["database"] == "ok"
        stranger.root = client.root
        assert await list_statuses(stranger) == {401}
        stranger.cookies = dict.fromkeys(client.cookies, "0" * 40)
        assert await list_statuses(stranger) == {401}
        assert "/web" in (await stranger.get("/")).text


async def test_every_address_on_a_page_is_under_the_sessions_own_path(world, client):
    world.model.script(Calls(("schedule", {"text": "Eat", "at": "PT2H"}), ("ask_first", {"table": "a"})))
    path = await client.ask("Book.", files=[("a.png", PICTURE), ("a.txt", b"Notes.")])
    await client.wait(path, ".turn:has(.request)")
    for page in ("/", path, "/turns/1", "/history", "/memory", "/usage", "/c/9"):
        addresses = re.findall(r'(?:href|src|action|data-url)="(/(?!static/)[^"]*)', (await client.get(page)).text)
        assert addresses and all(one.startswith(f"{client.root}/") for one in addresses), page


@on_both
async def test_a_second_person_gets_nothing_and_changes_nothing(world, address, client):
    world.model.script(Calls(("ask_first", {"table": "quokka"})))
    path = await client.ask("My quokka", files=[("a.png", PICTURE), ("quokka.txt", b"A quokka.")])
    before = await client.wait(path, ".turn[data-poll='0']:has(.request)")
    files = [file["href"].removeprefix(client.root) for file in before.select(".files a")]
    for file in files:
        assert (await client.get(file)).status_code == 200
    async with signed_in(world.telegram, address, user=2) as other:
        addresses = [*list_addresses(with_ids=True), *(("GET", file) for file in files)]
        for method, target in addresses:
            reply = await other.request(method, target, data={"question": "Hi", "title": "Mine"})
            assert reply.status_code in (404, 422) and "quokka" not in reply.text, target
        for target in ("/", "/history", "/history?q=quok", "/memory", "/export.json"):
            assert "quokka" not in (await other.get(target)).text
    assert (await client.read(path)).select(".turn") == [before] and not done()


@on_both
async def test_a_link_works_once_and_fetching_it_does_not_use_it_up(world, address, client):
    lapsed, link = await get_link(world.telegram), await get_link(world.telegram)
    async with Client(address) as first, Client(address) as second:
        assert "Sign in as" in (await second.get(link)).text and not second.cookies
        assert (await first.post(lapsed)).status_code == 401
        signing_in = await first.post(link)
        assert signing_in.status_code == 200
        assert {"HttpOnly", "SameSite=Lax"} <= set(signing_in.history[0].headers["Set-Cookie"].split("; "))
        assert [(await second.request(method, link)).status_code for method in ("GET", "POST")] == [401, 401]
        assert (await first.get(link)).url == signing_in.url
        # Neither secret stands for the other.
        assert (await second.post(f"/sign-in/{next(iter(first.cookies.values()))}")).status_code == 401
        second.cookies = {name: (await get_link(world.telegram)).rpartition("/")[2] for name in first.cookies}
        assert (await second.get("/")).status_code == 401


@pytest.mark.parametrize("lifetime", ["LINK_SECONDS", "SESSION_SECONDS"])
async def test_links_and_sessions_expire(world, address, client, monkeypatch, lifetime):
    monkeypatch.setattr(sessions, lifetime, 0)
    async with Client(address) as late:
        assert (await late.post(await get_link(world.telegram))).status_code == 401


async def test_an_ended_session_gets_nothing(world, address, client):
    async with signed_in(world.telegram, address) as phone, signed_in(world.telegram, address) as tablet:
        await phone.post("/sign-out")
        assert await list_statuses(phone) == {401} and (await tablet.get("/")).status_code == 200
        await tablet.post("/sign-out", data={"everywhere": "yes"})
        assert await list_statuses(client) == {401}
    async with signed_in(world.telegram, address) as lost:
        world.telegram.press(await reply_to(world.telegram, "/web"), "Sign out everywhere")
        await world.telegram.message("You are signed out")
        assert await list_statuses(lost) == {401}


async def test_removing_a_person_ends_their_session_for_good(world, address, client):
    async with signed_in(world.telegram, address, user=2) as member:
        world.telegram.press(await reply_to(world.telegram, "/users"), "Remove 2")
        await reply_to(world.telegram, "/allow 2")
        assert await list_statuses(member) == {401}


async def test_a_person_who_is_taken_out_of_the_settings_loses_their_session(world, address):
    async with Client(address) as member:
        async with running(world) as telegram:
            await member.post(await get_link(telegram, user=2))
            assert (await member.get("/")).status_code == 200
        async with running(world, telegram={"allowed_users": [1]}):
            assert (await member.get("/")).status_code == 401


async def test_a_request_from_another_site_gets_nothing(world, address, client):
    link, writes = await get_link(world.telegram), [path for method, path in list_addresses() if method == "POST"]
    cookie = "; ".join(f"{name}={value}" for name, value in client.cookies.items())
    assert await list_statuses(client, headers={"Host": "other.example", "Cookie": cookie}) == {403}
    del client.headers["Origin"]
    for origin in (None, "null", "https://other.example", "http://127.0.0.1:1", f"{address}.other.example"):
        for path in (*writes, link):
            reply = await client.post(path, data={"question": "Hi"}, headers={"Origin": origin} if origin else {})
            assert reply.status_code == 403
    headers = (await client.get("/")).headers
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"] and not world.model.requests
    assert "unsafe" not in headers["Content-Security-Policy"]


async def test_behind_a_proxy_with_tls_the_cookie_is_secure(world, address):
    async with running(world, http={"public_url": "https://Askhop.example.org:443/"}) as telegram:
        async with Client(address) as proxy:
            path = (await get_link(telegram)).removeprefix("https://Askhop.example.org:443")
            headers = {"Host": "askhop.example.org", "Origin": "https://askhop.example.org"}
            cookie = (await proxy.post(path, headers=headers, follow_redirects=False)).headers["Set-Cookie"]
        assert cookie.startswith("__Host-askhop=") and "Secure" in cookie


async def test_no_link_is_given_in_a_group_or_without_an_address(world, address):
    async with running(world, http={"public_url": ""}) as telegram, Client(address) as client:
        assert "private chat" in (await reply_to(telegram, "/web@ourbot", chat=-7)).text
        assert "http.public_url" in (await reply_to(telegram, "/web")).text
        assert (await client.get("/")).status_code == 404


async def test_an_address_with_a_path_is_refused(world):
    os.environ["ASKHOP_HTTP__PUBLIC_URL"] = "https://example.org/askhop"
    with pytest.raises(Failure, match="no path"):
        load_settings(world.file)


async def test_a_stored_file_is_never_served_as_our_page(world, client):
    world.model.script(Calls(("write", {"name": "made.html", "text": "<script>1</script>"})), "Done.")
    turn = await client.wait(await client.ask("Look", files=[("page.html", b"<p>Hello</p><script>1</script>")]))
    world.model.script(Calls(("write", {"name": "drawing.svg", "text": "<svg><script>1</script></svg>"})), "Done.")
    links = turn.select(".files a") + (await client.wait(await client.ask("More"))).select(".files a")
    assert len(links) == 3
    for link in links:
        headers = (await client.get(link["href"])).headers
        assert headers["Content-Type"] == "application/octet-stream" and headers["X-Content-Type-Options"] == "nosniff"
        assert (
            headers["Content-Disposition"].startswith("attachment") and "sandbox" in headers["Content-Security-Policy"]
        )


async def test_everyones_text_stays_text(world, client):
    text = '"><i id=x>marked</i>'
    world.model.script(
        Calls(("search", {"query": text}), ("ask_first", {"table": text})), f"{text} [a](https://b.example/c)"
    )
    path = await client.ask(text, files=[("<i id=x>.txt", b"Notes.")])
    await client.post(f"{path}/rename", data={"title": text})
    waiting = await client.wait(path, ".turn:has(.request)")
    await client.press(waiting, "Allow")
    answer = (await client.wait(path, ".turn[data-poll='0']:has([data-copy])")).select_one(".answer")
    assert text in answer.text and "b.example/c" in answer.text and not answer.find("a", string="a")
    assert not waiting.find("i")
    for page in (path, "/history", f"/history?q={text}", "/memory"):
        assert not (await client.read(page)).find("i")
