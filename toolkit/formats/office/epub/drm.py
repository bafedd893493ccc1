"""Refuses a book that is locked, and says by whom."""

from seqedge.formats.office.package import Package
from seqedge.formats.source import MalformedError

_ENCRYPTION = "META-INF/encryption.xml"
# These scramble embedded fonts with the book's identifier, and lock nothing.
_FONT_OBFUSCATION = ("http://www.idpf.org/2008/embedding", "http://ns.adobe.com/pdf/enc#RC")
_LICENCES = {
    "META-INF/license.lcpl": "Readium LCP",
    "META-INF/sinf.xml": "Apple FairPlay",
    "META-INF/rights.xml": "Adobe ADEPT",
}


def refuse_drm(package: Package) -> None:
    entries = package.tree(_ENCRYPTION).iter("{*}EncryptedData") if package.find(_ENCRYPTION) else ()
    methods = [entry.find("{*}EncryptionMethod") for entry in entries]
    # A licence alone locks nothing: books that are sold without DRM sometimes have one.
    if any(method is None or method.get("Algorithm") not in _FONT_OBFUSCATION for method in methods):
        scheme = next((name for part, name in _LICENCES.items() if package.find(part)), "an unknown scheme")
    elif package.find("rights.xml") and package.tree("rights.xml").tag == "kdrm":
        scheme = "Kobo"
    else:
        return
    raise MalformedError(f"locked with DRM ({scheme}), so its text can't be read. Use a copy without DRM")
