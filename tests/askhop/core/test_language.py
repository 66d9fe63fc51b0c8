import pytest

from askhop.core.language import detect_query_language, detect_question_language, guess_language, is_translated


@pytest.mark.parametrize(
    ("question", "language"),
    [
        ("Who directed La La Land?", "en"),
        ("What does 危机 mean?", "en"),
        ("Translate 北京 please", "en"),
        ('What does "你吃饭了吗" mean?', "en"),
        ("Who wrote Война и мир?", "en"),
        ("What is π times 2?", "en"),
        ("Leonardo da Vinci birthplace", "en"),
        ("北京的人口", "zh"),
        ("The Lord of the Rings 的作者是谁？", "zh"),
        ("Christopher Nolan和Steven Spielberg谁更老？", "zh"),
        ("总结 https://example.org/what-is-the-news", "zh"),
        ("“三体”", "zh"),
        ("東京の人口は？", "ja"),
        ("서울의 인구는 얼마입니까?", "ko"),
        ("Кто написал The Catcher in the Rye?", "ru"),
        ("Хто її написав?", "uk"),
        ("ما هي عاصمة مصر؟", "ar"),
        ("भारत की राजधानी क्या है?", "hi"),
        ("¿Quién escribió The Lord of the Rings?", "es"),
        ("Quelle est la capitale de la France ?", "fr"),
        ("Wer hat das Telefon erfunden?", "de"),
        ("Qual é a capital do Brasil?", "pt"),
        ("Chi ha scritto la Divina Commedia?", "it"),
    ],
)
def test_a_question_has_the_language_that_it_is_asked_in(question, language):
    assert guess_language(question) == language


@pytest.mark.parametrize("text", ["", "2 + 2", "Albert Einstein", "🙂"])
def test_text_that_gives_no_sign_has_the_default_language(text):
    assert guess_language(text, "de") == "de"


@pytest.mark.parametrize(
    ("question", "client", "language"),
    [
        ("İzmir hava durumu yarın", "tr", "tr"),
        ("İzmir hava durumu yarın", "en", "tr"),
        ("ankara hava durumu", "tr", "tr"),
        ("preço gasolina hoje", "pt-br", "pt"),
        ("東京都庁 展望台", "ja", "ja"),
        ("погода Одеса завтра", "uk", "uk"),
        ("北京 天气", "zh-hans", "zh"),
        ("北京有什么", "ja", "zh"),
        ("Что это?", "uk", "ru"),
        ("What is the weather in İzmir?", "tr", "en"),
        ("python asyncio tutorial", "ja", "en"),
        ("python asyncio tutorial", "", "en"),
    ],
)
def test_the_askers_app_settles_the_language_of_keywords(question, client, language):
    assert detect_query_language(question, detect_question_language(question, client)) == language


@pytest.mark.parametrize(
    ("question", "client"),
    [("meteo a Roma domani", "it"), ("vremea la Cluj", "ro"), ("hotell i Bergen", "no"), ("autobus do Krakowa", "pl")],
)
def test_a_small_word_that_languages_share_leaves_the_choice_to_the_client(question, client):
    assert detect_question_language(question, client) == client


@pytest.mark.parametrize(
    ("text", "original", "translated"),
    [
        ("The bridge is old.", "Die Brücke ist alt und schmal.", True),
        ("The bridge is old.", "这座桥很老。", True),
        ("橋は古いです。", "这座桥很老。", True),
        ("No lorries allowed.", "The bridge is closed to lorries.", False),
        ("Charles de la Tour built it.", "It was built in 1931.", False),
        ("Он родился в Самаре.", "Место рождения: Самара.", False),
    ],
)
def test_a_text_counts_as_translated_only_on_clear_signs(text, original, translated):
    assert is_translated(text, original) == translated
