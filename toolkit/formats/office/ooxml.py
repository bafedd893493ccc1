"""What the packages of Word, PowerPoint and Excel share: content types, relationships and properties."""

import posixpath
import re
from urllib.parse import unquote

from seqedge.formats.office.edits import Edits
from seqedge.formats.office.package import Package
from seqedge.formats.source import MalformedError
from seqedge.formats.xml import Element

_CONTENT_TYPES = "[Content_Types].xml"
_EMBEDDED = re.compile(r"/embeddings/[^/]+$|\.(?:x?html?|mht|rtf|txt|docx)$", re.IGNORECASE)


class OfficePackage(Package):
    """`main_type` is a pattern for the content type of the part that makes the file what `kind` says."""

    def __init__(self, data: bytes, kind: str, main_type: str) -> None:
        super().__init__(data, kind)
        types = self.tree(_CONTENT_TYPES)
        by_extension = {
            e.get("Extension", "").lower(): e.get("ContentType", "") for e in types.iter("{*}Default")
        }
        by_name = {
            self.find(e.get("PartName", "")): e.get("ContentType", "") for e in types.iter("{*}Override")
        }
        self._types = {
            name: by_name.get(name) or by_extension.get(name.lower().rpartition(".")[2], "")
            for name in self.names
            if name != self.find(_CONTENT_TYPES)
        }
        # Some writers give the main type to every .xml part that has no type of its own.
        targets = self.related("").values()
        mains = sorted(self.of_type(main_type), key=lambda name: name not in targets)
        if not mains:
            raise MalformedError(f"not {kind}: the archive has no main document part of that type")
        self.main = mains[0]

    def of_type(self, pattern: str) -> list[str]:
        """The parts whose content type ends with the pattern and "+xml"."""
        wanted = re.compile(rf"(?:{pattern})\+xml$", re.IGNORECASE)
        return [name for name, kind in self._types.items() if wanted.search(kind)]

    def related(self, part: str) -> dict[str, str]:
        """The parts that a part refers to, by the id of the relationship. "" is the package itself."""
        folder, file = posixpath.split(part.replace("\\", "/"))
        listing = self.find(posixpath.join(folder, "_rels", f"{file}.rels"))
        found = {}
        for entry in self.tree(listing).iter("{*}Relationship") if listing else ():
            path = posixpath.normpath(posixpath.join("/", folder, entry.get("Target", "")))
            if entry.get("TargetMode") != "External" and (
                name := self.find(path) or self.find(unquote(path))
            ):
                found[entry.get("Id", "")] = name
        return found


def relationship_id(element: Element) -> str:
    return next((str(value) for name, value in element.items() if name.endswith("}id")), "")


def add_title(edits: Edits, package: OfficePackage) -> None:
    """Adds the title and subject of the file's properties, which viewers show and cover pages copy."""
    for part in package.of_type("core-properties"):
        for element in package.tree(part).iter("{*}title", "{*}subject"):
            edits.add_text(part, element)


def leave_embedded_files(edits: Edits) -> None:
    for name in edits.package.names:
        if _EMBEDDED.search(name):
            edits.leave("an embedded file", name)
