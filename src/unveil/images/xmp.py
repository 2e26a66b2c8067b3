"""XMP packets. They are copied as they are, unless they would claim something that is gone."""

import re
from collections.abc import Collection
from xml.dom import minidom
from xml.parsers.expat import ExpatError

from unveil.images.photo import GAIN_MAP, VIDEO

_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_NOTE = "http://ns.adobe.com/xmp/note/"
_CAMERA = "http://ns.google.com/photos/1.0/camera/"
_DIRECTORY = "http://ns.google.com/photos/1.0/container/Directory"

# Each property is its namespace followed by the start of its name.
_CLAIMS = {
    VIDEO: (f"{_CAMERA}MotionPhoto", f"{_CAMERA}MicroVideo", _DIRECTORY),
    GAIN_MAP: ("http://ns.adobe.com/hdr-gain-map/1.0/", "http://ns.apple.com/HDRGainMap/1.0/", _DIRECTORY),
}


def claims_video(packet: bytes) -> bool:
    return re.search(rb":(MotionPhoto|MicroVideo)(=[\"']|>)1", packet) is not None


def without_claims(packet: bytes, gone: Collection[str] = tuple(_CLAIMS)) -> bytes:
    """The packet without the properties that announce the attachments in `gone`."""
    document = _parse(packet)
    names = tuple(name for part in gone for name in _CLAIMS[part])
    return _serialise(document) if document and _remove(document, names) else packet


def turned(packet: bytes, orientation: int) -> bytes:
    return re.sub(rb"(tiff:Orientation(?:=[\"']|>))\d", rb"\g<1>%d" % orientation, packet)


def merged(packet: bytes, extension: bytes) -> bytes:
    """One packet from the two in which a JPEG stores XMP that is too long for a segment."""
    if not extension:
        return packet
    main, extra = _parse(packet), _parse(extension)
    if not main or not extra:
        return packet
    _remove(main, (f"{_NOTE}HasExtendedXMP",))
    root, extra_root = (one.getElementsByTagNameNS(_RDF, "RDF")[0] for one in (main, extra))
    inherited = [*extra.getElementsByTagName("*")[0].attributes.items(), *extra_root.attributes.items()]
    for description in extra_root.childNodes:
        if isinstance(description, minidom.Element):
            for name, value in inherited:
                if name.startswith("xmlns:") and not description.hasAttribute(name):
                    description.setAttribute(name, value)
            root.appendChild(main.importNode(description, True))
    return _serialise(main)


def pointer_to_extension(digest: bytes) -> bytes:
    return (
        f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{_RDF}"><rdf:Description rdf:about="" '
        f'xmlns:xmpNote="{_NOTE}" xmpNote:HasExtendedXMP="{digest.decode()}"/></rdf:RDF></x:xmpmeta>'
    ).encode()


def _parse(packet: bytes) -> minidom.Document | None:
    try:
        document = minidom.parseString(packet.strip(b"\0 \r\n"))
    except (ExpatError, LookupError, ValueError):
        return None
    return document if document.getElementsByTagNameNS(_RDF, "RDF") else None


def _serialise(document: minidom.Document) -> bytes:
    return "".join(node.toxml() for node in document.childNodes).encode()


def _remove(document: minidom.Document, names: tuple[str, ...]) -> bool:
    """Take out the properties, and the declarations of namespaces that only they used."""
    removed = False
    for description in document.getElementsByTagNameNS(_RDF, "Description"):
        for node in (*description.attributes.values(), *description.childNodes):
            if f"{node.namespaceURI}{node.localName}".startswith(names):
                removed = True
                if isinstance(node, minidom.Attr):
                    description.removeAttribute(node.name)
                else:
                    description.removeChild(node)
    elements = document.getElementsByTagName("*")
    used = {node.prefix for element in elements for node in (element, *element.attributes.values())}
    for element in elements:
        for attribute in list(element.attributes.values()):
            if attribute.prefix == "xmlns" and attribute.localName not in used:
                element.removeAttribute(attribute.name)
    return removed
