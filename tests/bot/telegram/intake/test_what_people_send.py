"""Each link, forward, reply, album and sound is read, or else the bot says that it was not."""

import inspect
import re

import pytest
from telegram import ExternalReplyInfo, Message

from bot.telegram.intake import content
from tests.bot.conftest import answer_to, next_answer, reply_to, running
from tests.bot.telegram.features.test_pictures import images
from tests.servers.model import Error, Hang

GROUP = -5
FILE = {"file_id": "a", "file_unique_id": "a", "width": 1, "height": 1, "duration": 1}
CHANNEL = {"id": -77, "type": "channel", "title": "Harbour News"}
CHAT_KEY = {"latitude": 60.39, "longitude": 5.32}
POLL = {
    **{"id": "1", "question": "Lunch?", "type": "regular", "total_voter_count": 3},
    **dict.fromkeys(("is_closed", "is_anonymous", "allows_multiple_answers", "allows_revoting", "members_only"), False),
    "options": [{"text": name, "voter_count": n, "persistent_id": name} for n, name in enumerate(("Soup", "Pie"), 1)],
}
DESCRIBED = {
    "location": (CHAT_KEY, "latitude 60.39, longitude 5.32"),
    "venue": ({"location": CHAT_KEY, "title": "Fish Hall", "address": "Torget 5"}, "Fish Hall, Torget 5"),
    "contact": ({"phone_number": "+4755500", "first_name": "Ida", "last_name": "Berg"}, "Ida Berg, +4755500"),
    "poll": (POLL, "Lunch?\n- Soup (votes: 1)\n- Pie (votes: 2)"),
    "checklist": ({"title": "Trip", "tasks": [{"id": 1, "text": "Tent"}]}, "Trip\n- [ ] Tent"),
    "dice": ({"emoji": "🎲", "value": 4}, "🎲 shows 4"),
    "game": ({"title": "Maze", "description": "Get out", "photo": []}, "Maze: Get out"),
}
UNREAD = {
    "video": FILE,
    "animation": FILE,
    "live_photo": FILE,
    "sticker": FILE | {"type": "regular", "is_animated": False, "is_video": False, "emoji": "👍"},
    "story": {"chat": CHANNEL, "id": 1},
    "paid_media": {"star_count": 1, "paid_media": []},
    "invoice": {"title": "a", "description": "a", "start_parameter": "", "currency": "EUR", "total_amount": 1},
    "giveaway": {"chats": [], "winners_selection_date": 1, "winner_count": 1},
    "giveaway_winners": {
        **{"chat": CHANNEL, "giveaway_message_id": 1, "winners_selection_date": 1, "winner_count": 1, "winners": []}
    },
    "passport_data": {"data": [], "credentials": {"data": "a", "hash": "a", "secret": "a"}},
}
STAND_INS = {
    "admin": (1087968824, "GroupAnonymousBot", {"id": GROUP, "type": "supergroup", "title": "Group5"}),
    "channel": (136817688, "Channel_Bot", CHANNEL),
}


def asked(world):
    return world.model.requests[-1]["messages"][-1]["content"]


def forwarded(id, name):
    return {"type": "user", "date": 1, "sender_user": {"id": id, "is_bot": False, "first_name": name}}


def anonymously(kind):
    id, username, chat = STAND_INS[kind]
    return {
        "chat": GROUP,
        "sender_chat": chat,
        "from": {"id": id, "is_bot": True, "first_name": "", "username": username},
    }


def test_every_field_of_a_message_is_classed_once():
    groups = [content.READ, content.DESCRIBED, content.UNREAD, content.ENVELOPE, content.SERVICE]
    classed = [name for group in groups for name in group]
    fields = {*inspect.signature(Message).parameters, *inspect.signature(ExternalReplyInfo).parameters}
    assert fields - {*classed, "origin", "api_kwargs"} == set()
    assert len(classed) == len(set(classed))
    assert (DESCRIBED.keys(), UNREAD.keys()) == (content.DESCRIBED.keys(), content.UNREAD.keys())


async def test_the_model_gets_what_only_the_formatting_says(world, telegram):
    link = {"type": "text_link", "offset": 20, "length": 4, "url": "https://ferry.example/times"}
    struck = {"type": "strikethrough", "offset": 26, "length": 3}
    post = {"text": "🚢 New timetable is here: 800 650", "entities": [link, struck]}
    spelt = "🚢 New timetable is here (https://ferry.example/times): ~~800~~ 650"
    sent = telegram.send(**post)
    await next_answer(telegram, 0)
    assert asked(world).endswith(spelt)
    await answer_to(telegram, "When?", reply_to=sent)
    assert f"User1 (me): {spelt}\n" in asked(world)

    button = {"inline_keyboard": [[{"text": "Book", "url": "https://ferry.example/book"}]]}
    other = telegram.send("News", chat=GROUP, reply_markup=button, link_preview_options={"url": "https://a.example/b"})
    await answer_to(telegram, "@ourbot Well?", chat=GROUP, reply_to=other)
    assert "[Link] https://a.example/b\n[Button] Book (https://ferry.example/book)" in asked(world)


async def test_each_forward_keeps_its_author(world, telegram):
    world.model.transcripts[b"OggS"] = "I paid nothing."
    telegram.send("I paid 30", forward_origin=forwarded(7, "Ida"))
    telegram.send("I paid 30", forward_origin=forwarded(7, "Ida"))
    telegram.send("I paid 10", forward_origin=forwarded(1, "Sam"))
    telegram.send("Fares rise", forward_origin={"type": "channel", "date": 1, "chat": CHANNEL, "message_id": 1})
    telegram.send_file("a", b"OggS", kind="voice", forward_origin=forwarded(8, "Per"))
    await answer_to(telegram, "who owes whom?")
    quotes = [
        "Ida: I paid 30",
        "Ida: I paid 30",
        "Sam (me): I paid 10",
        "Harbour News: Fares rise",
        "Per: I paid nothing.",
    ]
    assert asked(world).endswith("\n\n".join(quotes) + '\n"""\nwho owes whom?')


async def test_a_reply_keeps_its_author_in_this_chat_or_another(world, telegram):
    said = telegram.send("The ferry is at six", chat=GROUP, user=2)
    await answer_to(telegram, "@ourbot Who said so?", chat=GROUP, reply_to=said)
    assert "User2: The ferry is at six" in asked(world)
    elsewhere = {"origin": forwarded(7, "Ida")}
    answer = await answer_to(telegram, "True?", external_reply=elsewhere, quote={"text": "It sank", "position": 0})
    assert '\nIda: It sank\n"""' in asked(world) and "cannot read" not in answer.text
    assert "cannot read" in (await answer_to(telegram, "True?", external_reply=elsewhere)).text


async def test_a_reply_to_a_document_reads_it(world, telegram):
    file = telegram.send_file("plan.txt", b"We sail on Friday.", chat=GROUP, user=2)
    await answer_to(telegram, "@ourbot sum up this file", chat=GROUP, reply_to=file)
    assert "We sail on Friday." in world.model.prompts[0] and "User2: [The file plan.txt]" in asked(world)


async def test_an_album_is_read_whole_whichever_item_asks(world, telegram):
    def send_album(id, caption, **where):
        first = telegram.send_file("a", b"first", kind="photo", media_group_id=id, **where)
        telegram.send(video=FILE, media_group_id=id, **where)
        telegram.send_file("b", b"second", kind="photo", media_group_id=id, caption=caption, **where)
        return first

    unasked = send_album("1", "Our trip", chat=GROUP)
    telegram.send("@ourbot Where is this?", chat=GROUP, user=2, reply_to=unasked)
    send_album("2", "@ourbot Which birds?", chat=-6)
    send_album("3", "/cot Which ships?")
    await telegram.until(lambda: sum("video was not read" in message.text for message in telegram.messages) == 3)
    assert {tuple(images(body)) for body in world.model.requests} - {()} == {(b"first", b"second")}
    assert len(world.model.requests) == 3 and any("User1: Our trip" in prompt for prompt in world.model.prompts)
    assert telegram.texts()[0].startswith("I see") and "Chain" in telegram.texts()[1]


async def test_a_reply_to_an_album_from_before_a_restart_says_that_the_rest_is_missing(world):
    async with running(world) as telegram:
        first, _ = (telegram.send_file("a", b, kind="photo", media_group_id="1", chat=GROUP) for b in (b"1", b"2"))
        await reply_to(telegram, "/usage")
    async with running(world) as telegram:
        answer = await answer_to(telegram, "@ourbot Where is this?", chat=GROUP, reply_to=first)
    assert "not the rest of its album" in answer.text and images(world.model.requests[0]) == [b"1"]
    assert "an album with a further part that you cannot see" in world.model.prompts[-1]


async def test_a_video_note_is_heard_and_said_to_be_unseen(world, telegram):
    world.model.transcripts[b"clip"] = "What is this plant?"
    telegram.send_file("a", b"clip", kind="video_note")
    assert "cannot see its picture" in (await next_answer(telegram, 0)).text
    assert "that you cannot see" in asked(world) and asked(world).endswith("What is this plant?")


async def test_the_bots_name_alone_gets_a_greeting(telegram):
    assert (await reply_to(telegram, "@ourbot", chat=GROUP)).text.startswith("Hello!")


async def test_a_location_poll_contact_and_the_like_are_read_when_sent_or_replied_to(world, telegram):
    for kind, (value, words) in DESCRIBED.items():
        shared = telegram.send(chat=GROUP, user=2, **{kind: value})
        answer = await answer_to(telegram, "@ourbot Well?", chat=GROUP, reply_to=shared)
        assert words in asked(world) and "not read" not in asked(world) + answer.text
        await answer_to(telegram, None, **{kind: value})
        assert words in asked(world)
    poll = telegram.send(chat=GROUP, poll=POLL)
    await answer_to(telegram, "@ourbot Is it good?", chat=GROUP, reply_to=poll, reply_to_poll_option_id="Pie")
    assert "[The reply is to] Pie" in asked(world)


async def test_what_cannot_be_read_is_owned_up_to_both_the_model_and_the_person(world, telegram):
    video_file = {"file_id": "a", "file_unique_id": "a", "mime_type": "video/mp4"}
    unknown = {"hologram": {"id": 1}, "poll": {"question": "From a newer Telegram"}, "document": video_file}
    for kind, value in (UNREAD | unknown).items():
        answer = await answer_to(telegram, None, caption="What is this?", **{kind: value})
        assert "It was not read.]" in asked(world) and asked(world).endswith("What is this?"), kind
        assert re.search("I cannot (watch|see|read)", answer.text), kind
        assert "cannot read that kind" in (await reply_to(telegram, None, **{kind: value})).text, kind
    video = telegram.send(chat=GROUP, user=2, video=FILE, caption="Look")
    answer = await answer_to(telegram, "@ourbot Is it real?", chat=GROUP, reply_to=video)
    assert "User2: Look\n[The message has a video" in asked(world) and "video was not read" in answer.text
    blocks = [{"type": "paragraph", "text": "And this?"}, {"type": "photo", "photo": [FILE]}]
    assert "cannot read" in (await answer_to(telegram, None, rich_message={"blocks": blocks})).text


async def test_events_and_a_channels_own_posts_get_no_reply(world, telegram):
    await reply_to(telegram, "/allow", chat=GROUP)
    telegram.send(write_access_allowed={"from_request": True})
    telegram.send(forum_topic_closed={})
    telegram.send("/chat News", chat=GROUP, sender_chat=CHANNEL, is_automatic_forward=True)
    await answer_to(telegram, "Hello")
    assert len(telegram.messages) == 2


@pytest.mark.parametrize("kind", STAND_INS)
async def test_an_anonymous_sender_is_answered_in_an_admitted_group_and_gets_no_rights(world, kind):
    id, username, _ = STAND_INS[kind]
    async with running(world, telegram={"allowed_users": [1, id, f"@{username}"]}) as telegram:
        code = (await reply_to(telegram, "/invite")).text.rpartition("=")[2]
        assert "anonymously or as a channel" in (await reply_to(telegram, f"/start {code}", **anonymously(kind))).text
        assert "You are in" in (await reply_to(telegram, f"/start {code}", user=9)).text
        await reply_to(telegram, "/allow", chat=GROUP)
        assert (await answer_to(telegram, "@ourbot Hello", **anonymously(kind))).text.startswith("OK.")
        telegram.admins |= {id, GROUP, CHANNEL["id"]}
        assert "Only the bot's owner" in (await reply_to(telegram, "/allow 8", **anonymously(kind))).text
        world.model.script(Hang())
        telegram.send("/chat A story", chat=GROUP)
        assert "or an admin" in (await reply_to(telegram, "/stop", **anonymously(kind))).text


async def test_a_sound_is_transcribed_whatever_its_name(world, telegram):
    sounds = [
        (b"OggS one", "document", {"file_name": "talk.opus", "mime_type": "application/octet-stream"}),
        (b"two", "audio", {"file_name": "talk.opus", "mime_type": "audio/ogg"}),
        (b"three", "audio", {"mime_type": "audio/mpeg"}),
        (b"ID3 four", "audio", {"file_name": "Vol. 2"}),
    ]
    for data, kind, fields in sounds:
        world.model.transcripts[data] = words = f"Heard {data.decode()}."
        known = len(telegram.messages)
        file = telegram.send_file("", data, kind=kind)["message"][kind]
        file.update(fields)
        await next_answer(telegram, known)
        assert words in asked(world)
    assert world.model.sound_names == ["sound.ogg", "sound.ogg", "sound.mp3", "sound.mp3"]


async def test_a_bad_sound_does_not_blame_the_settings(world, telegram):
    world.model.transcripts[b"noise"] = Error(400, "Audio file might be corrupted or unsupported")
    telegram.send_file("talk.mp3", b"noise", kind="audio")
    assert (await next_answer(telegram, 0)).text.endswith("transcribed: Audio file might be corrupted or unsupported")


async def test_the_stop_button_stops_its_own_turn_alone(world, telegram):
    world.model.script(Hang(after="Once upon"), "The second.")
    telegram.send("A story")
    telegram.send("And another")
    [draft, *_] = await telegram.until(lambda: telegram.drafts)
    for _ in range(2):
        telegram.stop_draft(draft)
    assert (await next_answer(telegram, 0)).text.startswith("The second.")
    assert telegram.texts().count("Stopped.") == 1 and len(telegram.messages) == 2
