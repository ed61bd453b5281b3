"""Writes the runs of one paragraph of Markdown: emphasis, links, pictures and any script."""

import io
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from unicodedata import bidirectional
from urllib.parse import unquote

from markdown_it.tree import SyntaxTreeNode

from tyke.core.errors import ToolError
from tyke.documents.write.word_markdown import source
from tyke.documents.write.word_package import SCHEMAS, WordPackage, attribute, text_markup
from tyke.documents.write.word_styles import WordStyles

# By the HTML tag, in the order that Word asks for.
LOOKS = {
    "strong": "<w:b/><w:bCs/>",
    "em": "<w:i/><w:iCs/>",
    "s": "<w:strike/>",
    "u": '<w:u w:val="single"/>',
    "sup": '<w:vertAlign w:val="superscript"/>',
    "sub": '<w:vertAlign w:val="subscript"/>',
}
SYNONYMS = {"b": "strong", "i": "em", "del": "s"}
RIGHT_TO_LEFT = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
LEFT_TO_RIGHT = rf"[^\W\d_{RIGHT_TO_LEFT}]"
# The letters that tell a language. Word picks the font, and the shapes of shared letters, by it.
EAST_ASIAN = {"ja-JP": "[\u3040-\u30ff]", "ko-KR": "[\uac00-\ud7af]", "zh-CN": "[\u3400-\u9fff]"}
DRAWING = f"{SCHEMAS}/drawingml/2006"
EMU = 635  # in a twentieth of a point
TALLEST = 12_000
FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")


def is_right_to_left(node: SyntaxTreeNode) -> bool:
    """By its first letter, as Unicode has it."""
    texts = (each.content for each in node.walk() if each.type == "text")
    kinds = (bidirectional(letter) for text in texts for letter in text if letter.isalpha())
    return next(kinds, "L") in ("R", "AL")


def bookmark(title: str) -> str:
    """The same for a heading and for a link to it. Word allows 40 characters."""
    return f"_Ref{zlib.crc32(''.join(filter(str.isalnum, title.lower())).encode())}"


class InlineWriter:
    def __init__(
        self,
        package: WordPackage,
        styles: WordStyles,
        pictures: Mapping[str, bytes],
        footnote: Callable[[str], str],
        ids: Iterator[int],
    ) -> None:
        self.part = package.main  # the one that is being written
        self._package, self._styles, self._pictures = package, styles, pictures
        self._footnote, self._ids = footnote, ids

    def runs(self, inline: SyntaxTreeNode, width: int, rtl: bool, bold: bool = False) -> str:
        languages = (name for name, each in EAST_ASIAN.items() if re.search(each, inline.content))
        language = next((f'<w:lang w:eastAsia="{name}"/>' for name in languages), "")
        opened: set[str] = set()  # by HTML tags

        def run(text: str, looks: set[str], style: str) -> str:
            look = f"<w:rStyle w:val={self._styles.id(style)}/>" if style else ""
            look += "".join(each for tag, each in LOOKS.items() if tag in looks | opened)
            return "".join(
                f"<w:r><w:rPr>{look}{direction}{language}</w:rPr>{text_markup(piece)}</w:r>"
                for piece, direction in _by_direction(text, rtl)
            )

        def written(node: SyntaxTreeNode, looks: set[str], style: str) -> str:
            match node.type:
                case "text":
                    return run(node.content, looks, style)
                case "code_inline":
                    return run(node.content, looks, "HTML Code")
                case "softbreak" | "hardbreak":  # an address or a signature keeps its lines
                    return "<w:r><w:br/></w:r>"
                case "html_inline":
                    return run(_html(node.content, opened), looks, style)
                case "footnote_ref":
                    return self._footnote(node.meta["label"])
                case "image" if source(node) in self._pictures:
                    return self._picture(source(node), node.content, width)
                case "image" if style == "Hyperlink":
                    return run(node.content, looks, style)
                case "image":
                    label = run(node.content or source(node), looks, "Hyperlink")
                    return self._link(source(node), label)
                case "link":
                    label = "".join(written(each, looks, "Hyperlink") for each in node.children)
                    return self._link(str(node.attrs["href"]), label)
            return "".join(written(each, looks | {node.tag}, style) for each in node.children)

        return written(inline, {"strong"} if bold else set(), "")

    def _link(self, address: str, label: str) -> str:
        if address.startswith("#") or not address:
            target = f'w:anchor="{bookmark(unquote(address))}"'
        else:
            target = f'r:id="{self._package.link(self.part, "hyperlink", address, external=True)}"'
        return f"<w:hyperlink {target}>{label}</w:hyperlink>"

    def _picture(self, name: str, description: str, room: int) -> str:
        data, kind, width, height = _measured(name, self._pictures[name])
        part = self._package.add_part("word/media/picture", f".{kind}", f"image/{kind}", data)
        scale = min(1, room / width, TALLEST / height) * EMU
        size = f'cx="{round(width * scale)}" cy="{round(height * scale)}"'
        id = next(self._ids)
        named = f'id="{id}" name="Picture {id}"'
        return (
            '<w:r><w:drawing><wp:inline distT="0" distB="0" distL="0" distR="0" '
            f'xmlns:wp="{DRAWING}/wordprocessingDrawing" '
            f'xmlns:a="{DRAWING}/main" xmlns:pic="{DRAWING}/picture"><wp:extent {size}/>'
            f"<wp:docPr {named} descr={attribute(description)}/>"
            f'<a:graphic><a:graphicData uri="{DRAWING}/picture"><pic:pic><pic:nvPicPr>'
            f"<pic:cNvPr {named}/><pic:cNvPicPr/></pic:nvPicPr><pic:blipFill>"
            f'<a:blip r:embed="{self._package.link(self.part, "image", part)}"/>'
            "<a:stretch><a:fillRect/></a:stretch></pic:blipFill><pic:spPr><a:xfrm>"
            f'<a:off x="0" y="0"/><a:ext {size}/></a:xfrm><a:prstGeom prst="rect"/></pic:spPr>'
            "</pic:pic></a:graphicData></a:graphic></wp:inline></w:drawing></w:r>"
        )


def _html(tag: str, opened: set[str]) -> str:
    """Notes a tag that turns a look on or off. Any other stays text."""
    name = tag.strip("</> ").lower()
    name = SYNONYMS.get(name, name)
    if name == "br":
        return "\n"
    if name not in LOOKS:
        return tag
    (opened.discard if tag.startswith("</") else opened.add)(name)
    return ""


def _by_direction(text: str, rtl: bool) -> Iterator[tuple[str, str]]:
    """Word does not work out a run's direction. Signs at the edges go the paragraph's way."""
    if rtl:
        against = rf"(\d*{LEFT_TO_RIGHT}(?:[^{RIGHT_TO_LEFT}]*[^\W_{RIGHT_TO_LEFT}])?)"
    else:
        against = rf"([{RIGHT_TO_LEFT}](?:[\W\d]*?[{RIGHT_TO_LEFT}])*)"
    for index, piece in enumerate(re.split(against, text)):
        if piece:
            yield piece, "<w:rtl/>" if rtl != bool(index % 2) else ""


def _measured(name: str, data: bytes) -> tuple[bytes, str, float, float]:
    """A picture as Word takes it, its format, and its size in twentieths of a point."""
    from PIL import ExifTags, Image, ImageOps

    try:
        picture: Image.Image = Image.open(io.BytesIO(data), formats=FORMATS)
        picture.load()
    except (OSError, Image.DecompressionBombError):
        raise ToolError(f"{name} is not a whole picture in {', '.join(FORMATS)}.") from None
    kind = "jpeg" if picture.format in ("JPEG", "MPO") else "png"
    dpi = max(float(picture.info.get("dpi", [0])[0]), 96)
    turned = picture.getexif().get(ExifTags.Base.Orientation, 1) != 1
    if turned or picture.format not in ("JPEG", "MPO", "PNG"):
        picture = ImageOps.exif_transpose(picture).convert("RGB" if kind == "jpeg" else "RGBA")
        picture.save(buffer := io.BytesIO(), kind, quality=92)
        data = buffer.getvalue()
    return data, kind, picture.width * 1440 / dpi, picture.height * 1440 / dpi
