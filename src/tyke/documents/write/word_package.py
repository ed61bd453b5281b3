"""Opens a Word file so that it can be changed, and saves all that was not changed byte for byte.

Libraries parse each part and write it anew, and python-docx opens no file that has macros.
"""

import io
import posixpath
import re
import shutil
import zipfile
from collections.abc import Collection, Iterator
from itertools import count
from xml.etree.ElementTree import Element
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

from tyke.core.errors import ToolError
from tyke.documents.read.formatted.package import Package, local_name

TAG = re.compile(rb"""<([^\s/>]+)(?:[^>"']|"[^"]*"|'[^']*')*+>""")
NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
SCHEMAS = "http://schemas.openxmlformats.org"
RELATIONS = f"{SCHEMAS}/officeDocument/2006/relationships"
WORD = f"{SCHEMAS}/wordprocessingml/2006/main"
WORD_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml"
DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
TYPES = "[Content_Types].xml"


class XmlNode(Element):
    """An element as the reader knows it, with the bytes that it was read from."""

    parent: "XmlNode"  # the root's is itself
    before = b""  # what stands between the previous tag and this one
    opening = b""
    closing = b""  # all after the last child: any text, and the end tag

    @property
    def children(self) -> list["XmlNode"]:
        return [child for child in self if isinstance(child, XmlNode)]

    @property
    def name(self) -> str:
        """With its prefix."""
        return re.split(rb"[\s/>]", self.opening[1:], maxsplit=1)[0].decode()

    def child(self, tag: str) -> "XmlNode | None":
        return next((child for child in self.children if child.tag == tag), None)

    def below(self, *tags: str) -> list["XmlNode"]:
        return [each for each in self.iter() if each.tag in tags and isinstance(each, XmlNode)]

    def above(self) -> Iterator["XmlNode"]:
        node = self
        while node.parent is not node:
            yield (node := node.parent)

    def markup(self, without: Collection[str] = ()) -> bytes:
        inner = b"".join(each.markup(without) for each in self.children if each.tag not in without)
        return self.before + self.opening + inner + self.closing

    def made(self, markup: str) -> "XmlNode":
        """A new node. Its `w:` becomes the prefix that this one has."""
        prefix = self.name.removesuffix(self.tag)
        return parsed(re.sub("(</?)w:", rf"\g<1>{prefix}", markup).encode())

    def put(self, index: int, *nodes: "XmlNode") -> None:
        if self.opening.endswith(b"/>"):
            self.opening = self.opening[:-2] + b">"
            self.closing = f"</{self.name}>".encode() + self.closing
        self[index:index] = nodes
        for node in nodes:
            node.parent = self

    def add(self, *nodes: "XmlNode") -> None:
        self.put(len(self), *nodes)

    def put_beside(self, *nodes: "XmlNode", after: bool) -> None:
        self.parent.put(self.parent[:].index(self) + int(after), *nodes)

    def detach(self) -> None:
        if self in self.parent:
            self.parent.remove(self)


def parsed(data: bytes) -> XmlNode:
    """Prefixes need not be declared, so a piece of a part can be parsed too."""
    parser, top = expat.ParserCreate(), XmlNode("")
    parser.buffer_text = True
    stack, done = [top], 0

    def start(name: str, attributes: dict[str, str]) -> None:
        nonlocal done
        if not (tag := TAG.match(data, parser.CurrentByteIndex)) or b"\0" in tag[0]:
            raise ValueError("its XML is of an unusual kind. Save it again in Word")
        node = XmlNode(name.rpartition(":")[2])
        for key, text in attributes.items():
            prefix, _, local = key.rpartition(":")
            if prefix == "xmlns":
                spaces[local] = text
            node.set(local_name(f"{spaces.get(prefix, '')}}}{local}"), text)
        node.parent, node.before, node.opening = stack[-1], data[done : tag.start()], tag[0]
        stack[-1].append(node)
        stack.append(node)
        done = tag.end()

    def end(name: str) -> None:
        nonlocal done
        node = stack.pop()
        if not node.opening.endswith(b"/>"):
            start, done = done, data.index(b">", parser.CurrentByteIndex) + 1
            node.closing = data[start:done]

    def characters(text: str) -> None:
        stack[-1].text = (stack[-1].text or "") + text

    spaces: dict[str, str] = {}
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = characters
    parser.Parse(data, True)
    root = top.children[0]
    root.parent, root.closing = root, root.closing + data[done:]
    return root


def text_markup(text: str) -> str:
    """What a run holds for `text`."""
    marks = {"\t": "<w:tab/>", "\n": "<w:br/>"}
    return "".join(
        marks.get(each) or f'<w:t xml:space="preserve">{escape(each)}</w:t>'
        for each in re.split("([\t\n])", NOT_XML.sub("", text))
        if each
    )


def attribute(text: str) -> str:
    """With its quotes."""
    return quoteattr(NOT_XML.sub("", text))


class WordPackage(Package):
    """`xml` gives the same tree each time, and `saved` has the changes that were made to it."""

    def __init__(self, data: bytes) -> None:
        super().__init__(zipfile.ZipFile(io.BytesIO(data)))
        self._data = data
        self._trees: dict[str, XmlNode] = {}
        self._added: dict[str, bytes] = {}
        self.main = next(iter(self.related("", "officeDocument")), "")
        if not self.main.startswith("word/"):
            raise ValueError("it is not a Word file inside")

    def xml(self, part: str) -> XmlNode:
        if (key := part.lower()) not in self._trees:
            if not (data := self._added.get(part) or self.read(part)):
                return parsed(b"<missing/>")
            self._trees[key] = parsed(data)
        return self._trees[key]

    def declared(self, part: str) -> XmlNode:
        """The root of a part that is to get new markup, with the prefixes `w:` and `r:` bound."""
        root = self.xml(part)
        for prefix, space in (("w", WORD), ("r", RELATIONS)):
            bound = re.search(rf"""xmlns:{prefix}\s*=\s*["']([^"']*)""", root.opening.decode())
            if not bound:
                name = f"<{root.name}".encode()
                root.opening = root.opening.replace(
                    name, name + f' xmlns:{prefix}="{space}"'.encode()
                )
            elif bound[1] != space:
                raise ToolError("The file is in Strict Open XML. Save it as a Word Document first.")
        return root

    def own_part(self, kind: str, empty: str = "") -> str:
        """The document's part of one kind, such as "styles". It is made if it is missing."""
        if not self.related(self.main, kind):
            markup = f'{DECLARATION}<w:{kind} xmlns:w="{WORD}">{empty}</w:{kind}>'
            part = self.add_part(f"word/{kind}", ".xml", f"{WORD_TYPE}.{kind}+xml", markup.encode())
            self.link(self.main, kind, part)
        return self.related(self.main, kind)[0]

    def add_part(self, stem: str, ending: str, media_type: str, data: bytes) -> str:
        names = (f"{stem}{number or ''}{ending}" for number in count())
        part = next(name for name in names if name not in self._entries and name not in self._added)
        self._added[part] = data
        override = f'<Override PartName="/{part}" ContentType="{media_type}"/>'
        self.xml(TYPES).add(parsed(override.encode()))
        return part

    def link(self, part: str, kind: str, target: str, *, external: bool = False) -> str:
        """Returns the id by which `part` refers to another part, or to a URL."""
        folder, name = posixpath.split(part)
        path, links = f"{folder}/_rels/{name}.rels", self._links_of(part)
        if path.lower() not in self._entries:
            empty = f'<Relationships xmlns="{SCHEMAS}/package/2006/relationships"/>'
            self._added[path] = (DECLARATION + empty).encode()
        id = next(f"rId{n}" for n in count(len(links) + 1) if f"rId{n}" not in links)
        links[id] = kind, target
        if external:
            where = f'{attribute(target)} TargetMode="External"'
        else:
            where = attribute(posixpath.relpath(f"/{target}", f"/{folder}"))
        markup = f'<Relationship Id="{id}" Type="{RELATIONS}/{kind}" Target={where}/>'
        self.xml(path).add(parsed(markup.encode()))
        return id

    def saved(self) -> bytes:
        new = self._added | {part: tree.markup() for part, tree in self._trees.items()}
        if all(data == self.read(part) for part, data in new.items()):
            return self._data
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            archive.comment = self._archive.comment
            for part, old in self._entries.items():
                entry = zipfile.ZipInfo(old.filename, old.date_time)
                entry.compress_type, entry.external_attr = old.compress_type, old.external_attr
                with self._archive.open(old) as source, archive.open(entry, "w") as target:
                    shutil.copyfileobj(io.BytesIO(new[part]) if part in new else source, target)
            for part in self._added:
                archive.writestr(zipfile.ZipInfo(part), new[part], zipfile.ZIP_DEFLATED)
        return buffer.getvalue()
