"""Scans and photos of text, made from small pictures so that they are read quickly."""

import stat
from base64 import b64encode
from pathlib import Path

import pypdfium2
import pytest
import samples
from PIL import Image as Picture
from PIL import ImageDraw, ImageFont

from tyke import Agent
from tyke.agent.attachments import compose
from tyke.core import parts, paths
from tyke.core.events import RunIO
from tyke.core.messages import Image, Message
from tyke.core.model import Capabilities
from tyke.core.watching import watched_by
from tyke.documents import worker
from tyke.documents.errors import DocumentError
from tyke.documents.read import parse
from tyke.documents.read.layout.pages import RECOGNISED
from tyke.documents.read.ocr import image_text
from tyke.models.providers.history import without_images
from tyke.testing import ScriptedModel, call
from tyke.tools.builtin.excerpt import Window, excerpt

pytestmark = pytest.mark.skipif(not parts.has("rapidocr"), reason="OCR has no wheels here")
ROWS = [["Item", "Out", "In"], ["Rent", "700.00", ""], ["Salary", "", "2,100.00"]]


def picture(*rows):
    image = Picture.new("L", (560, 50 * len(rows) + 70), 255)
    for y, row in enumerate(rows):
        for x, cell in enumerate(row):
            place = 30 + 180 * x, 40 + 50 * y
            ImageDraw.Draw(image).text(place, cell, font=ImageFont.load_default(28))
    return image


def saved(image, kind, **options):
    return samples.saved(lambda file: image.save(file, kind, **options))


NOTE = saved(picture(["The boiler was serviced in June"]), "PNG")


@pytest.mark.parametrize(("kind", "degrees"), [("PDF", 3), ("WEBP", 182), ("JPEG", 90)])
def test_a_scanned_table_has_its_columns_at_any_angle(kind, degrees):
    image = picture(*ROWS).rotate(degrees, Picture.BICUBIC, expand=True, fillcolor=255)
    document = parse(saved(image, kind), "scan")
    assert document.text.startswith(RECOGNISED)
    assert [block.rows for block in document.blocks() if block.rows] == [ROWS]


def test_a_photo_is_turned_as_its_exif_says_and_a_tiff_has_pages():
    exif = Picture.Exif()
    exif[0x0112] = 2  # mirrored
    mirrored = picture(["Ripe pears"]).transpose(Picture.FLIP_LEFT_RIGHT)
    assert parse(saved(mirrored, "JPEG", exif=exif), "a").text.endswith("Ripe pears")
    both = saved(picture(["One"]), "TIFF", save_all=True, append_images=[picture(["Two"])])
    assert [page.split()[-1] for page in parse(both, "a").pages] == ["One", "Two"]


def test_only_the_scanned_pages_of_a_mixed_file_are_recognised():
    pdf = pypdfium2.PdfDocument(samples.pdf("Cover"))
    pdf.import_pages(pypdfium2.PdfDocument(saved(picture(["Signed in May"]), "PDF")))
    pages = parse(samples.saved(pdf.save), "a.pdf").pages
    assert list(pages) == ["Cover", f"{RECOGNISED}\n\nSigned in May"]


def test_it_shows_progress_once_and_keeps_the_result_from_others(monkeypatch, tmp_path):
    monkeypatch.setattr(worker, "in_place", True)
    monkeypatch.setattr(paths, "cache_dir", lambda: tmp_path / "cache")
    monkeypatch.setattr("socket.socket", None)  # nothing is downloaded
    events = []
    with watched_by(RunIO(events.append)):
        text = parse(NOTE, "a.png").text
        assert (events[0].label, events[-1].total) == ("Recognising the text of a.png", 0)
        events.clear()
        assert (parse(NOTE, "renamed.png").text, events) == (text, [])
    [kept] = Path(tmp_path / "cache").rglob("recognised/*")
    assert stat.S_IMODE(kept.stat().st_mode) == 0o600


def test_a_folder_of_scans_is_searched_and_attached(use, ws):
    (ws / "a.png").write_bytes(NOTE)
    (ws / "b.png").write_bytes(saved(picture([]), "PNG"))
    assert "serviced in June" in use("search_files", query="boiler").text
    assert "serviced in June" in use("grep", pattern="boiler", path="a.png").text
    attached = "".join(part.text for part in compose("q", files=[ws]))
    assert "serviced in June" in attached and "b.png (it is an image with no text" in attached


@pytest.mark.parametrize("vision", [False, True])
def test_only_a_model_that_cannot_see_gets_an_image_as_text(ws, vision):
    (ws / "a.png").write_bytes(NOTE)
    model = ScriptedModel(call("read_file", path="a.png"), "Done.")
    model.connect = lambda io: Capabilities(vision=vision)
    Agent(model=model, tools=["read_file"], cwd=ws).run("Read it.", files=[ws / "a.png"])
    assert ["serviced in June" in text for text in model.heard] == [not vision] * 2


@pytest.mark.parametrize(("vision", "page", "images"), [(True, 2, 1), (True, 1, 0), (False, 2, 0)])
def test_a_model_that_sees_gets_a_scanned_page_as_an_image_too(ws, vision, page, images):
    pdf = pypdfium2.PdfDocument(samples.pdf("Cover"))
    pdf.import_pages(pypdfium2.PdfDocument(saved(picture(["Signed in May"]), "PDF")))
    pdf.save(ws / "a.pdf")
    window = Window(page, line=1, column=1, lines=0, most=9000, room=9000)
    output = excerpt(ws / "a.pdf", "a.pdf", window, str, bool, lambda: vision)
    assert "Signed in May" in output.text and len(output.images) == images
    assert all("Signed in May" in image_text(image) for image in output.images)


def test_a_server_that_turns_out_not_to_see_gets_the_text_too():
    message = Message("user", (Image("image/png", b64encode(NOTE).decode()),))
    assert "serviced in June" in without_images(message).text


@pytest.mark.parametrize("data", [NOTE, saved(picture(["Hello"]), "PDF")], ids=["png", "pdf"])
def test_a_slim_install_names_the_command_that_adds_ocr(monkeypatch, data):
    monkeypatch.setattr(worker, "in_place", True)
    monkeypatch.setattr(parts, "has", lambda module: False)
    with pytest.raises(DocumentError, match=r"needs OCR.* install .*rapidocr"):
        parse(data, "a")
