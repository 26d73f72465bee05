"""Keyed vectors in a safetensors file, which holds no code. docs/files.md gives the layout."""

from __future__ import annotations

import io
import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import save_file

from w2vbench._runtime.arrays import Floats
from w2vbench.io.atomic import write_by_path
from w2vbench.io.files import FilePath, Readable, name_of, open_file, unchanged
from w2vbench.io.raw_arrays import read_array
from w2vbench.io.signatures import SIGNATURE_BYTES, other_format

FORMAT = "w2vbench.KeyedVectors"
VERSION = 1
MAX_HEADER_BYTES = 100_000_000  # as in the safetensors library
DTYPES = {
    f"{kind}{bits}": f"<{kind.lower()}{bits // 8}"
    for kind in "FIU"
    for bits in (8, 16, 32, 64)
    if (kind, bits) != ("F", 8)
} | {"BOOL": "?"}
DAMAGE = (ValueError, TypeError, LookupError, AttributeError, RecursionError)

MapMode = Literal["r", "c"] | None


class Contents(NamedTuple):
    """What a safetensors file of keyed vectors holds."""

    keys: list[Any]  # None marks a row that has no key yet
    vectors: Floats
    attributes: dict[str, NDArray[Any]]


def write_safetensors(path: FilePath, contents: Contents) -> None:
    """Write keyed vectors atomically. Keys must be text or integers."""
    if bad := {type(key) for key in contents.keys} - {str, int, type(None)}:
        for kind in bad:
            if not issubclass(kind, (str, np.integer)):
                raise TypeError(f"keys must be text or integers, not {kind.__name__}")
    if contents.vectors.dtype.kind != "f" or len(contents.vectors) != len(contents.keys):
        raise ValueError("the vectors must be floats, with one row for each key")
    tensors = {"vectors": contents.vectors, "keys": to_json(contents.keys)}
    for name, values in contents.attributes.items():
        tensors |= _attribute_tensors(name, values)
    write_tensors(path, tensors, FORMAT, VERSION)


def write_tensors(
    path: FilePath, tensors: dict[str, NDArray[Any]], kind: str, version: int
) -> None:
    """Write a file atomically, with the name and the version of its format."""
    tensors = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    with write_by_path(path) as temporary:
        temporary.touch()
        mode = temporary.stat().st_mode
        try:
            save_file(tensors, temporary, {"format": kind, "version": str(version)})
        except SafetensorError as error:
            raise OSError(f"cannot write {path}: {error}") from error
        temporary.chmod(mode)  # the library leaves its files readable by their owner alone


def _attribute_tensors(name: str, values: NDArray[Any]) -> dict[str, NDArray[Any]]:
    if values.dtype.kind in "biuf":
        return {f"numbers/{name}": values}
    items = values.tolist()
    if items and all(isinstance(item, np.ndarray) and item.ndim == 1 for item in items):
        joined = np.concatenate(items)
        if joined.dtype.kind in "biuf":
            return {f"arrays/{name}": joined, f"ends/{name}": np.cumsum(list(map(len, items)))}
    try:
        return {f"json/{name}": to_json(items)}
    except TypeError as error:
        raise TypeError(f"the attribute {name!r} cannot be saved without pickle: {error}") from None


def to_json(values: list[Any]) -> NDArray[np.uint8]:
    """Return a list as a tensor of JSON in UTF-8."""

    def plain(value: object) -> Any:
        if isinstance(value, (np.generic, np.ndarray)) and value.dtype.kind in "biufU":
            return value.tolist()
        raise TypeError(f"it holds a {type(value).__name__}")

    text = json.dumps(values, default=plain, ensure_ascii=False, separators=(",", ":"))
    return np.frombuffer(text.encode(errors="surrogatepass"), np.uint8)


def read_safetensors(source: Readable, mmap: MapMode) -> Contents:
    """Read what `write_safetensors` wrote, or raise `ValueError`."""
    if mmap not in ("r", "c", None):
        raise ValueError(f"mmap must be 'r', 'c' or None, not {mmap!r}")
    try:
        return _unpack(read_tensors(source, FORMAT, VERSION, "save_safetensors", mmap))
    except DAMAGE as error:
        message = f"{name_of(source)}: not a whole file of keyed vectors: {error}"
        raise ValueError(message) from error


def read_tensors(
    source: Readable, kind: str, version: int, writer: str, mmap: MapMode = None
) -> dict[str, NDArray[Any]]:
    """Read what `write_tensors` wrote, in this version or an older one. Errors name `writer`.

    The library's own reader takes only a path, and maps the file, so a file that is overwritten
    meanwhile would crash the process. With `mmap`, the tensor `vectors` alone is mapped.
    """
    with _open_seekable(source) as file:
        metadata, entries = _read_header(file)
        if metadata.get("format") != kind:
            raise ValueError(f"{writer} did not write it")
        if int(metadata["version"]) > version:
            raise ValueError(f"its format version {metadata['version']} needs a newer w2vbench")
        tensors, origin, end = {}, file.tell(), 0
        for name, entry in sorted(entries.items(), key=lambda item: item[1]["data_offsets"]):
            dtype, shape = np.dtype(DTYPES[entry["dtype"]]), tuple(entry["shape"])
            start, end = end, end + math.prod(shape) * dtype.itemsize
            if entry["data_offsets"] != [start, end]:
                raise ValueError(f"the tensor {name!r:.60} is not where its header says")
            file.seek(origin + start)
            tensors[name] = read_array(file, dtype, shape, mmap if name == "vectors" else None)
        if file.seek(0, os.SEEK_END) != origin + end:
            raise ValueError("it goes on after its last tensor")
    return dict(sorted(tensors.items()))


def format_in(path: FilePath) -> str | None:
    """Return the name of the format that `write_tensors` put in a file, without reading it all."""
    with open_file(path, decompress=False) as file:
        try:
            return _read_header(file)[0].get("format")
        except DAMAGE:
            return None


@contextmanager
def _open_seekable(source: Readable) -> Iterator[IO[bytes]]:
    with open_file(source, decompress=False) as file, unchanged(file, name_of(source)):
        yield file if file.seekable() else io.BytesIO(file.read())


def _read_header(file: IO[bytes]) -> tuple[dict[str, str], dict[str, Any]]:
    """Return the metadata, and each tensor's type, shape and offsets."""
    start = file.read(8)
    size = int.from_bytes(start, "little")
    if not 0 < size <= MAX_HEADER_BYTES:
        found = other_format(start + file.read(SIGNATURE_BYTES))
        raise ValueError(f"this is {found or 'not a safetensors file'}")
    entries = json.loads(file.read(size))
    return entries.pop("__metadata__", None) or {}, entries


def _unpack(tensors: dict[str, NDArray[Any]]) -> Contents:
    keys, vectors = from_json(tensors["keys"]), tensors["vectors"]
    if vectors.ndim != 2 or vectors.dtype.kind != "f":
        raise ValueError("its vectors are not a matrix of floats")
    if not set(map(type, keys)) <= {str, int, type(None)}:
        raise ValueError("a key is neither text nor an integer")
    attributes = {}
    for tensor_name, tensor in tensors.items():
        kind, _, name = tensor_name.partition("/")
        if kind == "numbers":
            attributes[name] = tensor
        elif kind == "json":
            attributes[name] = np.fromiter(from_json(tensor), object)
        elif kind == "arrays":
            attributes[name] = np.fromiter(np.split(tensor, tensors[f"ends/{name}"][:-1]), object)
    if any(len(values) != len(keys) for values in (vectors, *attributes.values())):
        raise ValueError("its keys, vectors and attributes differ in number")
    return Contents(keys, vectors, attributes)


def from_json(tensor: NDArray[Any]) -> list[Any]:
    """Return the list in a tensor from `to_json`."""
    values = json.loads(tensor.tobytes().decode(errors="surrogatepass"))
    if not isinstance(values, list):
        raise ValueError("a list is expected")
    return values
