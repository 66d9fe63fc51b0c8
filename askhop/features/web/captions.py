"""This module reads a YouTube video's captions. Each of the library's requests passes the downloader's guard."""

import asyncio
import json
import re
from dataclasses import dataclass
from io import BytesIO
from itertools import groupby
from typing import TYPE_CHECKING, Any
from xml.etree.ElementTree import ParseError

from askhop.core.tool import ToolError
from askhop.features.web.download import Downloader
from askhop.runtime.background import run_in_own_thread

if TYPE_CHECKING:
    import requests
    from youtube_transcript_api import Transcript, TranscriptList

# A paragraph starts with its time, and holds this much of the video.
PARAGRAPH_SECONDS = 60
_VIDEO_LINK = re.compile(
    r"https?://(?:youtu\.be/|(?:(?:www|m|music)\.)?youtube(?:-nocookie)?\.com/(?:(?:shorts|embed|live)/|watch\?(?:[^#]*&)?v=))"
    r"([\w-]{11})(?![\w-])",
    re.I | re.A,
)


@dataclass(frozen=True)
class Video:
    """A Video is what can be read of one: its title, its description and any captions."""

    title: str
    text: str
    note: str


def find_video_id(url: str) -> str:
    match = _VIDEO_LINK.match(url)
    return match[1] if match else ""


async def read_video(video_id: str, language: str, downloader: Downloader, seconds: float) -> Video:
    loop = asyncio.get_running_loop()
    deadline = loop.time() + seconds
    details: dict[str, Any] = {}

    async def download(request: "requests.PreparedRequest") -> bytes:
        names = "Accept-Language", "Content-Type", "Cookie"
        headers = {name: str(request.headers[name]) for name in names if name in request.headers}
        body = request.body if isinstance(request.body, bytes) else None
        async with asyncio.timeout_at(deadline):
            page = await downloader.get(str(request.url), headers, body)
        if body:  # The player's answer has the title too, which the library passes over.
            details.update(json.loads(page.body).get("videoDetails", {}))
        return page.body

    def fetch() -> tuple[str, str]:
        import requests

        class GuardedSession(requests.Session):
            def send(self, request: requests.PreparedRequest, **_: Any) -> requests.Response:
                response = requests.Response()
                response.raw = BytesIO(asyncio.run_coroutine_threadsafe(download(request), loop).result())
                response.status_code, response.encoding = 200, "utf-8"
                return response

        with GuardedSession() as session:
            session.trust_env = False
            return _fetch_captions(session, video_id, language)

    captions, note = await run_in_own_thread(fetch)
    if not (captions or details):
        raise ToolError(note)
    about = [
        f"{label}: {details[key]}"
        for key, label in (("author", "Channel"), ("shortDescription", "Description"))
        if details.get(key)
    ]
    return Video(details.get("title", ""), "\n\n".join([*about, captions]).strip(), note)


def _fetch_captions(session: "requests.Session", video_id: str, language: str) -> tuple[str, str]:
    """Return a video's captions, or "", and a note on what they are or why there are none."""
    import youtube_transcript_api as youtube

    try:
        track = _choose_track(youtube.YouTubeTranscriptApi(http_client=session).list(video_id), language)
        lines = list(track.fetch()) if track else []
    except youtube.TranscriptsDisabled:
        track, lines = None, []
    except (youtube.VideoUnavailable, youtube.VideoUnplayable, youtube.AgeRestricted):
        return "", "The video is private, removed or restricted, so what is said in it is unknown. Tell the user."
    except (youtube.YouTubeTranscriptApiException, ParseError, LookupError, ValueError):
        return "", "YouTube did not give this server the captions, so what is said in it is unknown. Tell the user."
    if not (track and lines):
        return "", "The video has no captions, so what is said in it is unknown. Tell the user."
    paragraphs = []
    for _, group in groupby(lines, key=lambda line: line.start // PARAGRAPH_SECONDS):
        spoken = list(group)
        minutes, seconds = divmod(int(spoken[0].start), 60)
        paragraphs.append(
            f"({minutes}:{seconds:02}) " + " ".join(word for line in spoken for word in line.text.split())
        )
    kind = "automatic captions, which may mishear" if track.is_generated else "captions"
    return "\n\n".join(paragraphs), f"These are the video's {kind}. Its pictures were not seen."


def _choose_track(tracks: "TranscriptList", language: str) -> "Transcript | None":
    """Prefer the language that is spoken, which automatic captions show, and then the asker's. People's come first."""
    spoken = [track.language_code[:2] for track in tracks if track.is_generated]
    return min(tracks, key=lambda t: (t.language_code[:2] not in spoken, t.language_code[:2] != language), default=None)
