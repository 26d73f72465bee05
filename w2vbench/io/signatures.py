"""Names the format of a file that was given to the wrong reader.

A file's first bytes are used only for the error message, and never to choose a reader.
"""

from __future__ import annotations

import codecs
import re

SIGNATURE_BYTES = 512  # every signature lies within these

_UNPACK = "unpack it, and pass the file inside"
_RENAME = "unpack it, or name a text or word2vec file *"
_EXPORT = "write its texts to a plain file, one to a line, or pass them as lists of tokens"
_SIGNATURES = {
    rb"PK\x03\x04": f"a zip archive or a spreadsheet; {_UNPACK}, or export it as CSV",
    rb"\xd0\xcf\x11\xe0": "an Excel or Word file; export it as CSV or text",
    rb".{257}ustar(\x0000|  \x00)": f"a tar archive; {_UNPACK}",
    rb"7z\xbc\xaf": f"a 7z archive; {_UNPACK}",
    rb"\x1f\x8b\x08": f"compressed by gzip; {_RENAME}.gz",
    rb"BZh[1-9]1AY&SY": f"compressed by bzip2; {_RENAME}.bz2",
    rb"\xfd7zXZ\x00": f"compressed by xz; {_RENAME}.xz",
    rb"\x28\xb5\x2f\xfd": f"compressed by Zstandard; {_RENAME}.zst",
    rb"PAR1\x15": f"a Parquet table; {_EXPORT}",
    rb"ARROW1\x00": f"an Arrow table; {_EXPORT}",
    rb"\xba\x16\x4f\x2f": (
        "a fastText model; load the .vec file beside it, "
        "or use gensim.models.fasttext.load_facebook_vectors"
    ),
    rb"\x80[\x02-\x05]": "a pickle, as `save` writes; open it with `load`, or --from gensim",
    rb"\x93NUMPY": "a NumPy array, which has no keys; open it with numpy.load",
    rb'.{4}\x00{4}\{"': "a safetensors file; open it with `load_safetensors` or `StarSpace.load`",
    rb"\x89w2vbench corpus": "an encoded corpus; pass it as corpus_file, named *.w2vcorpus",
    rb"STARSPACE-\d{4}-\d": "a binary model of the original StarSpace; open the .tsv beside it",
}
# These are text, but as a corpus their markup and their numbers would become words.
_NOT_CORPORA = {
    rb'\s*(\[?\s*\{\s*"[^"\n]*":|\[\[?("[^"\n]*"|\d+), ?["\d]|\["[^"\n]*"\])': (
        f"JSON or JSON Lines; {_EXPORT}"
    ),
    rb"\d+ \d+\n\S+( -?\d+\.\d+(e-?\d+)?){2}": "a file of vectors; keep it out of the corpus",
}


class OtherFormatError(UnicodeDecodeError):
    """A file is in another format than its reader's. gensim raises the base class for most."""

    def __str__(self) -> str:
        return self.args[-1]


def other_format(head: bytes, is_corpus: bool = False) -> str | None:
    """Return what format starts with these bytes and what to do with it, or None for plain text."""
    head = head.removeprefix(codecs.BOM_UTF8)
    known = _SIGNATURES | _NOT_CORPORA if is_corpus else _SIGNATURES
    return next((text for start, text in known.items() if re.match(start, head, re.DOTALL)), None)


def refuse_other_formats(head: bytes, name: object, is_corpus: bool = False) -> None:
    """Raise `OtherFormatError` if a file that should hold text starts as another format does."""
    if found := other_format(head, is_corpus):
        raise OtherFormatError("utf-8", b"", 0, 0, f"{name}: this is {found}")
