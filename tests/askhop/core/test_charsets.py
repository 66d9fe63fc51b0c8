import pytest

from askhop.core.charsets import decode_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("text", ["plain", "Café à 5 €", "Привет", "我住在北京", "Well done 👍"])
def test_unicode_is_read_with_or_without_a_mark(text, encoding):
    assert decode_text(text.encode(encoding))[0] == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Le café coûte 5 € à la gare, et il est très bon.", "cp1252"),
        ("Я живу в Москве и работаю в маленькой библиотеке.", "cp1251"),
        ("我住在北京，每天坐地铁去公司上班。", "gbk"),
        ("東京に住んでいて、毎日電車で会社に行きます。", "shift_jis"),
    ],
)
def test_a_sentence_in_an_older_encoding_is_read(text, encoding):
    assert decode_text(text.encode(encoding))[0] == text


@pytest.mark.parametrize(
    ("encoding", "declared"), [("cp1252", "ISO-8859-1"), ("utf-8", "latin1"), ("utf-16", "latin1"), ("utf-8", "idna")]
)
def test_a_declared_charset_counts_unless_the_text_is_unicode(encoding, declared):
    assert decode_text("Café “£5”".encode(encoding), declared)[0] == "Café “£5”"


@pytest.mark.parametrize("text", ["héllo\0 world!", "café x\0y ok", "one\0two\0€\n"])
def test_a_nul_does_not_make_a_text_utf_16(text):
    assert decode_text(text.encode())[0] == text


def test_utf_16_with_no_mark_is_read_by_its_label():
    assert decode_text("Café au lait".encode("utf-16-le"), "UTF-16LE")[0] == "Café au lait"


def test_a_terminals_colours_are_dropped():
    assert decode_text(b"\x1b[1;31mERROR\x1b[0m full")[0] == "ERROR full"


def test_line_ends_are_made_plain():
    assert decode_text(b"one\r\ntwo\rthree\n")[0] == "one\ntwo\nthree\n"


@pytest.mark.parametrize("data", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", bytes(100), bytes(range(256))], ids=len)
def test_binary_data_is_not_text(data):
    with pytest.raises(UnicodeError):
        decode_text(data)


@pytest.mark.parametrize("rows", [3, 40])
@pytest.mark.parametrize(
    ("heading", "payees", "encoding"),
    [
        ("Date;Libellé;Montant", "SOCIÉTÉ GÉNÉRALE|PRÉLÈVEMENT|CHÈQUE REÇU", "cp1252"),
        ("Datum;Empfänger;Betrag", "BÄCKEREI MÜLLER|ÜBERWEISUNG|KÖLN SÜD", "cp1252"),
        ("Fecha;Descripción;Importe", "NÓMINA|PEÑA ESPAÑA|CAFETERÍA", "cp1252"),
        ("Data;Descrição;Valor", "TRANSFERÊNCIA|CARTÃO|AÇOUGUE", "cp1252"),
        ("Data;Tytuł;Kwota", "PRZELEW ŻABKA|WPŁATA|KSIĘGARNIA ŁÓDŹ", "cp1250"),
        ("Дата;Описание;Сумма", "ПЕРЕВОД|ЗАРПЛАТА|ОПЛАТА ТОВАРОВ", "cp1251"),
        ("날짜;내용;금액", "급여|편의점|전기요금", "cp949"),
    ],
)
def test_a_statement_with_payees_in_capitals_is_read(heading, payees, encoding, rows):
    text = heading + "".join(f"\n13/06/2026;{payees.split('|')[n % 3]};-{n + 7},20" for n in range(rows))
    assert decode_text(text.encode(encoding))[0] == text


@pytest.mark.parametrize(("text", "country"), [("CASH £20\n" * 40, "GB"), ("HÔTEL DE L'ÎLE;CRÊPERIE FRANÇOIS", "FR")])
def test_the_senders_country_settles_a_file_with_few_telling_letters(text, country):
    assert decode_text(text.encode("cp1252"), country=country)[0] == text


@pytest.mark.parametrize(("encoding", "declared"), [("utf-16", ""), ("utf-32", ""), ("utf-16-le", "UTF-16LE")])
def test_bytes_of_a_wide_encoding_are_not_taken_for_a_terminals_codes(encoding, declared):
    text = "我最喜欢的电视剧是甄嬛传，看了三遍。"
    assert decode_text(text.encode(encoding), declared)[0] == text
