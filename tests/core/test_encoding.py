import io
import os

import pytest

from tyke.core.encoding import decode, encode_like, open_text

WESTERN = "Müller,£42|café|créé|£5|São João|Don’t|20°C|it’s “fine” – 5 €|Tea,£3\nCake,£4".split("|")
WESTERN.append("café\r\nthé\r\n£££ é")
WESTERN += ["item,price\ntea,£3.20\n", "naïve", "x = 'é'", "¥2000", "a – b", "5 µg, 3 m²"]
JAPANESE = "名前,金額\r\n田中,4200|こんにちは|東京|テスト|id,name\n1,山田太郎".split("|")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((text, "cp1252") for text in WESTERN),
        *((text, "cp932") for text in JAPANESE),
        ("city,n\nŁódź,5\n", "cp1250"),
        ("1,Smith,shipped on time\n" * 500 + "2,Dvořák,late\n", "cp1250"),
        ("name\nYılmaz\nAyşe\nÇağrı\nİzmir\n", "cp1254"),
        ("όνομα,πόλη\nΝίκος,Αθήνα\n", "cp1253"),
        ("Имя;Сумма\nИванов;42\n", "cp1251"),
        ("这是一个中文文本文件，用于测试。", "gb18030"),
        ("이름,금액\n김철수,42\n", "cp949"),
        *(("a log, é\r\n", form) for form in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")),
    ],
    ids=lambda value: ascii(value[-20:]),
)
def test_short_files_are_read_and_written_in_their_own_encoding(text, encoding):
    data = text.encode(encoding)
    assert decode(data) == (text, encoding)
    assert encode_like(data, text) == data
    assert open_text(io.BytesIO(data), newline="").read() == text


def test_big_endian_stays_big_endian():
    assert encode_like("\ufeffa".encode("utf-16-be"), "b") == "\ufeffb".encode("utf-16-be")


def test_one_bad_byte_does_not_garble_the_rest_of_a_utf_8_file():
    assert decode("Grüße ".encode() + b"\xe9").text == "Grüße \ufffd"


def test_a_stream_is_judged_by_a_late_byte_even_through_a_pipe():
    assert open_text(io.BytesIO(b"a,1\n" * 99_000 + b"M\xfcller\n")).read().endswith("Müller\n")
    reading, writing = os.pipe()
    os.write(writing, b"caf\xe9\r\n")
    os.close(writing)
    with open(reading, "rb") as pipe:
        assert open_text(pipe).read() == "café\n"
