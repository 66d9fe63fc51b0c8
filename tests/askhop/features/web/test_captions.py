"""The resolver and the transport are fakes, and give the replies that youtube-transcript-api expects."""

import json

import pytest

from askhop.features.web.captions import find_video_id
from tests.askhop.features.web.test_reader import PUBLIC, Site, reply

LINK = "https://youtu.be/abcdefghijk?t=5"
WATCH = b'<script>{"INNERTUBE_API_KEY": "key"}</script><footer>About Press Copyright</footer>'
CAPTIONS = b"""<transcript><text start="1.5">Tides come\ntwice</text><text start="4">a day, don&amp;#39;t they?</text>
<text start="75">The moon does it.</text></transcript>"""


def track(language, kind="", host="www.youtube.com"):
    url = f"https://{host}/api/timedtext?lang={language}&kind={kind}"
    return {"baseUrl": url, "name": {"runs": [{"text": language}]}, "languageCode": language, "kind": kind}


def player(*tracks, **status):
    captions = {"captions": {"playerCaptionsTracklistRenderer": {"captionTracks": tracks}}} if tracks else {}
    details = {} if status else {"videoDetails": {"title": "Tides", "author": "Sea", "shortDescription": "On tides."}}
    return reply(json.dumps({"playabilityStatus": status, **captions, **details}).encode(), type="application/json")


async def test_a_video_is_read_by_the_captions_in_its_own_language():
    site = Site(reply(WATCH), player(track("en"), track("de", "asr"), track("de")), reply(CAPTIONS))
    found = await site.read(LINK)
    assert "(0:01) Tides come twice a day, don't they?" in found.text and "(1:15) The moon does it." in found.text
    assert (found.passages[0].source.title, "Copyright" in found.text) == ("Tides", False)
    assert dict(site.requests[-1].url.params) == {"lang": "de", "kind": ""}
    assert [(request.method, request.url.host) for request in site.requests] == [
        (method, PUBLIC) for method in ("GET", "POST", "GET")
    ]


@pytest.mark.parametrize(
    ("status", "words"),
    [
        ({}, "has no captions"),
        ({"status": "ERROR", "reason": "This video is unavailable"}, "private, removed or restricted"),
        ({"status": "LOGIN_REQUIRED", "reason": "Sign in to confirm you’re not a bot"}, "did not give this server"),
    ],
)
async def test_a_video_without_captions_says_why(status, words):
    found = await Site(reply(WATCH), player(**status)).read(LINK)
    assert words in found.text and found.failed == bool(status)


async def test_the_consent_page_is_passed_with_its_cookie():
    consent = b'<form action="https://consent.youtube.com/s"><input name="v" value="cb.1">'
    site = Site(reply(consent), reply(WATCH), player(track("en", "asr")), reply(CAPTIONS))
    assert "may mishear" in (await site.read(LINK)).note
    assert site.requests[1].headers["cookie"] == "CONSENT=YES+cb.1"


async def test_the_address_of_the_captions_passes_the_guard():
    site = Site(reply(WATCH), player(track("en", host="inner.test")), hosts={"inner.test": ["127.0.0.1"]})
    assert "Only public addresses" in (await site.read(LINK)).text
    assert len(site.requests) == 2


def test_links_to_videos_are_told_from_other_pages():
    videos = "www.youtube.com/watch?list=x&v=", "m.youtube.com/shorts/", "youtube.com/live/", "youtu.be/"
    assert {find_video_id(f"https://{start}abcdefghijk") for start in videos} == {"abcdefghijk"}
    others = "www.youtube.com/@", "youtube.com.site.test/watch?v=", "www.youtube.com/playlist?list="
    assert {find_video_id(f"https://{start}abcdefghijk") for start in others} == {""}
