"""Opens the XML parts of an Office file, and follows the links between them."""

import posixpath
import zipfile
from functools import cache
from urllib.parse import unquote
from xml.etree.ElementTree import Element, fromstring

LARGEST_PART = 150_000_000


class Package:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._entries = {entry.filename.lower(): entry for entry in archive.infolist()}
        self._links: dict[str, dict[str, tuple[str, str]]] = {}

    def read(self, part: str) -> bytes:
        """Empty if there is no such part."""
        if not (entry := self._entries.get(part.lower())):
            return b""
        if entry.file_size > LARGEST_PART:
            raise ValueError(f"a part of it unpacks to over {LARGEST_PART // 10**6} MB")
        with self._archive.open(entry) as file:
            return file.read(entry.file_size)

    def xml(self, part: str) -> Element:
        """Without namespaces, which differ between the editions of a format."""
        root = fromstring(self.read(part) or b"<missing/>")
        for element in root.iter():
            element.tag = local_name(element.tag)
            if element.attrib:
                element.attrib = {local_name(key): value for key, value in element.items()}
        return root

    def related(self, part: str, kind: str) -> list[str]:
        """The parts of one kind, such as "styles", that `part` links to."""
        return [target for each, target in self._links_of(part).values() if each == kind]

    def related_xml(self, part: str, kind: str) -> Element:
        return self.xml(next(iter(self.related(part, kind)), ""))

    def target(self, part: str, id: str | None) -> str:
        """The part or the URL that a link of `part` leads to."""
        return self._links_of(part).get(id or "", ("", ""))[1]

    def _links_of(self, part: str) -> dict[str, tuple[str, str]]:
        if part not in self._links:
            folder, name = posixpath.split(part)
            links = self._links[part] = {}
            for link in self.xml(posixpath.join(folder, "_rels", f"{name}.rels")):
                target = link.get("Target", "")
                if link.get("TargetMode") != "External":
                    target = posixpath.normpath(posixpath.join("/", folder, unquote(target)))[1:]
                links[link.get("Id", "")] = link.get("Type", "").rpartition("/")[2], target
        return self._links[part]


def value(element: Element | None, path: str, key: str = "val") -> str | None:
    """An attribute of the element at `path`, if there are both."""
    found = None if element is None else element.find(path)
    return None if found is None else found.get(key)


def children(element: Element) -> list[Element]:
    """Where a file offers the same content in two forms, only the first."""
    return element[:1] if element.tag == "AlternateContent" else element[:]


@cache
def local_name(name: str) -> str:
    """A link's id keeps a prefix, since a slide has an `id` of its own beside it."""
    space, _, local = name.rpartition("}")
    if space.endswith(("officeDocument/2006/relationships", "officeDocument/relationships")):
        return f"r:{local}"
    return local
