"""The empty Word file that a new one starts as, and the styles and lists that Markdown needs."""

import io
import zipfile

from tyke.documents.read.formatted.package import value
from tyke.documents.write.word_package import (
    DECLARATION,
    RELATIONS,
    SCHEMAS,
    TYPES,
    WORD,
    WORD_TYPE,
    WordPackage,
    attribute,
    parsed,
)

INDENT = 425  # of each level of a list or quote, in twentieths of a point
APPLICATION = "tyke"  # Word and LibreOffice put their own names here when they save
MAIN_TYPES = {
    ".docx": f"{WORD_TYPE}.document.main+xml",
    ".docm": "application/vnd.ms-word.document.macroEnabled.main+xml",
}
A4 = (
    '<w:sectPr><w:pgSz w:w="11906" w:h="16838"/><w:pgMar w:top="1440" w:right="1440" '
    'w:bottom="1440" w:left="1440" w:header="708" w:footer="708" w:gutter="0"/></w:sectPr>'
)
DEFAULTS = (
    '<w:docDefaults><w:rPrDefault><w:rPr><w:rFonts w:ascii="Calibri" w:hAnsi="Calibri" '
    'w:cs="Arial"/><w:sz w:val="22"/><w:szCs w:val="22"/></w:rPr></w:rPrDefault><w:pPrDefault>'
    '<w:pPr><w:spacing w:after="160" w:line="264" w:lineRule="auto"/></w:pPr></w:pPrDefault>'
    '</w:docDefaults><w:style w:type="paragraph" w:default="1" w:styleId="Normal">'
    '<w:name w:val="Normal"/><w:qFormat/></w:style>'
)
# Without it, Word opens the file in its compatibility mode.
SETTINGS = (
    '<w:compat><w:compatSetting w:name="compatibilityMode" '
    'w:uri="http://schemas.microsoft.com/office/word" w:val="15"/></w:compat>'
)
FIXED = '<w:rFonts w:ascii="Courier New" w:hAnsi="Courier New"/><w:sz w:val="19"/>'
SHADED = '<w:shd w:val="clear" w:color="auto" w:fill="F2F2F2"/>'
BORDERS = "".join(
    f'<w:{side} w:val="single" w:sz="4" w:space="0" w:color="BFBFBF"/>'
    for side in ("top", "left", "bottom", "right", "insideH", "insideV")
)
# By Word's own name, which is the same in every language: the type and the formatting.
STYLES = {
    **{
        f"heading {level}": (
            "paragraph",
            f'<w:pPr><w:keepNext/><w:keepLines/><w:spacing w:before="{size * 10}" w:after="100"/>'
            f'<w:outlineLvl w:val="{level - 1}"/></w:pPr><w:rPr><w:b/><w:bCs/>'
            f'<w:color w:val="1F3864"/><w:sz w:val="{size}"/><w:szCs w:val="{size}"/></w:rPr>',
        )
        for level, size in enumerate((36, 28, 24, 22, 22, 22), 1)
    },
    "List Paragraph": ("paragraph", "<w:pPr><w:contextualSpacing/></w:pPr>"),
    "Quote": (
        "paragraph",
        '<w:pPr><w:pBdr><w:left w:val="single" w:sz="18" w:space="8" w:color="BFBFBF"/></w:pBdr>'
        '</w:pPr><w:rPr><w:color w:val="595959"/></w:rPr>',
    ),
    "HTML Preformatted": (
        "paragraph",
        f'<w:pPr>{SHADED}<w:spacing w:line="240" w:lineRule="auto"/></w:pPr><w:rPr>{FIXED}</w:rPr>',
    ),
    "footnote text": (
        "paragraph",
        '<w:pPr><w:spacing w:after="0"/></w:pPr><w:rPr><w:sz w:val="18"/></w:rPr>',
    ),
    "footnote reference": ("character", '<w:rPr><w:vertAlign w:val="superscript"/></w:rPr>'),
    "HTML Code": ("character", f"<w:rPr>{FIXED}{SHADED}</w:rPr>"),
    "Hyperlink": ("character", '<w:rPr><w:color w:val="0563C1"/><w:u w:val="single"/></w:rPr>'),
    "Table Grid": (
        "table",
        f'<w:tblPr><w:tblBorders>{BORDERS}</w:tblBorders><w:tblCellMar><w:left w:w="108" '
        'w:type="dxa"/><w:right w:w="108" w:type="dxa"/></w:tblCellMar></w:tblPr>',
    ),
}


def blank(ending: str) -> bytes:
    properties = "application/vnd.openxmlformats-officedocument.extended-properties+xml"
    parts = {
        TYPES: f'<Types xmlns="{SCHEMAS}/package/2006/content-types"><Default Extension="rels" '
        'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        '<Default Extension="xml" ContentType="application/xml"/>'
        f'<Override PartName="/word/document.xml" ContentType="{MAIN_TYPES[ending]}"/>'
        f'<Override PartName="/docProps/app.xml" ContentType="{properties}"/></Types>',
        "_rels/.rels": f'<Relationships xmlns="{SCHEMAS}/package/2006/relationships">'
        f'<Relationship Id="rId1" Type="{RELATIONS}/officeDocument" Target="word/document.xml"/>'
        f'<Relationship Id="rId2" Type="{RELATIONS}/extended-properties" '
        'Target="docProps/app.xml"/></Relationships>',
        "word/document.xml": f'<w:document xmlns:w="{WORD}"><w:body>{A4}</w:body></w:document>',
        "docProps/app.xml": f'<Properties xmlns="{SCHEMAS}/officeDocument/2006/'
        f'extended-properties"><Application>{APPLICATION}</Application></Properties>',
    }
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, markup in parts.items():
            archive.writestr(zipfile.ZipInfo(name), DECLARATION + markup, zipfile.ZIP_DEFLATED)
    package = WordPackage(buffer.getvalue())
    package.own_part("styles", DEFAULTS)
    package.own_part("settings", SETTINGS)
    return package.saved()


def is_made_here(data: bytes) -> bool:
    """Whether no other program has saved the file, so that it has no formatting of a person's."""
    properties = WordPackage(data).related_xml("", "extended-properties")
    return properties.findtext("Application") == APPLICATION


class WordStyles:
    """Uses the styles that a document has, and adds those that it lacks."""

    def __init__(self, package: WordPackage) -> None:
        self._package = package
        self._root = package.declared(package.own_part("styles"))
        styles = self._root.findall("style")
        self._ids = {(value(e, "name") or "").lower(): e.get("styleId", "") for e in styles}
        self._bullets = 0

    def id(self, name: str) -> str:
        """As an attribute's value, in quotes."""
        if name.lower() not in self._ids:
            kind, look = STYLES[name]
            id = name.title().replace(" ", "")
            while id in self._ids.values():
                id += "0"
            base = ""
            if kind == "paragraph":
                normal = attribute(self._ids.get("normal", "Normal"))
                base = f"<w:basedOn w:val={normal}/>"
                if name.startswith("heading"):
                    base += f"<w:next w:val={normal}/>"
            head = f'<w:style w:type="{kind}" w:styleId="{id}"><w:name w:val="{name}"/>'
            self._root.add(parsed(f"{head}{base}<w:qFormat/>{look}</w:style>".encode()))
            self._ids[name.lower()] = id
        return attribute(self._ids[name.lower()])

    def bullets(self) -> int:
        self._bullets = self._bullets or self.numbers(None)
        return self._bullets

    def numbers(self, start: int | None, depth: int = 0, delimiter: str = ".") -> int:
        """The id of a new list, which counts from `start` at `depth`. With None, it has bullets."""
        root = self._package.declared(self._package.own_part("numbering"))
        taken = (int(e.get("numId") or e.get("abstractNumId") or 0) for e in root)
        id, levels = max(taken, default=0) + 1, ""
        for level in range(9):
            form, label = "decimal", f"%{level + 1}{delimiter}"
            if start is None:
                form, label = "bullet", "•◦▪"[level % 3]
            first = start if start is not None and level == depth else 1
            levels += (
                f'<w:lvl w:ilvl="{level}"><w:start w:val="{first}"/><w:numFmt w:val="{form}"/>'
                f'<w:lvlText w:val="{label}"/><w:lvlJc w:val="left"/><w:pPr>'
                f'<w:ind w:left="{INDENT * (level + 1)}" w:hanging="{INDENT}"/></w:pPr></w:lvl>'
            )
        # Word wants all definitions first, and then all lists.
        at = len(root.findall("numPicBullet")) + len(root.findall("abstractNum"))
        definition = f'<w:abstractNum w:abstractNumId="{id}">{levels}</w:abstractNum>'
        root.put(at, parsed(definition.encode()))
        own = f'<w:num w:numId="{id}"><w:abstractNumId w:val="{id}"/></w:num>'
        root.put(at + 1 + len(root.findall("num")), parsed(own.encode()))
        return id
