"""Keyed vectors in a safetensors file, which holds no code. docs/files.md gives the layout."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any, Literal, NamedTuple, Optional

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from w2vbench.arrays import Floats
from w2vbench.engine.atomic import staged
from w2vbench.engine.files import FilePath

FORMAT = "w2vbench.KeyedVectors"
VERSION = 1
FLOAT_TYPES = {"F16": "<f2", "F32": "<f4", "F64": "<f8"}
DAMAGE = (SafetensorError, ValueError, TypeError, KeyError, RecursionError)

MapMode = Optional[Literal["r", "c"]]


class Contents(NamedTuple):
    keys: list[Any]  # None marks a row that has no key yet
    vectors: Floats
    attributes: dict[str, NDArray[Any]]


def write_safetensors(path: FilePath, contents: Contents) -> None:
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
    with staged(Path(path).expanduser()) as temporary:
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
    def plain(value: object) -> Any:
        if isinstance(value, (np.generic, np.ndarray)) and value.dtype.kind in "biufU":
            return value.tolist()
        raise TypeError(f"it holds a {type(value).__name__}")

    text = json.dumps(values, default=plain, ensure_ascii=False, separators=(",", ":"))
    return np.frombuffer(text.encode(errors="surrogatepass"), np.uint8)


def read_safetensors(path: FilePath, mmap: MapMode) -> Contents:
    if mmap not in ("r", "c", None):
        raise ValueError(f"mmap must be 'r', 'c' or None, not {mmap!r}")
    path = os.path.expanduser(path)
    try:
        return _read(path, mmap)
    except DAMAGE as error:
        raise ValueError(f"{path}: not a whole file of keyed vectors: {error}") from error


def read_tensors(
    path: str, kind: str, version: int, writer: str, skip: str | None = None
) -> dict[str, NDArray[Any]]:
    """Read what `write_tensors` wrote for the function `writer`, in this version or an older."""
    with safe_open(path, "numpy") as file:
        metadata = file.metadata() or {}
        if metadata.get("format") != kind:
            raise ValueError(f"{writer} did not write it")
        if int(metadata["version"]) > version:
            raise ValueError(f"its format version {metadata['version']} needs a newer w2vbench")
        return {name: file.get_tensor(name) for name in sorted(set(file.keys()) - {skip})}


def _read(path: str, mmap: MapMode) -> Contents:
    tensors = read_tensors(path, FORMAT, VERSION, "save_safetensors", skip="vectors")
    keys, vectors = from_json(tensors["keys"]), _read_vectors(path, mmap)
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
    values = json.loads(tensor.tobytes().decode(errors="surrogatepass"))
    if not isinstance(values, list):
        raise ValueError("a list is expected")
    return values


def _read_vectors(path: str, mmap: MapMode) -> Floats:
    # The library has checked the header, but for NumPy it can only copy, and hides the offsets.
    with open(path, "rb") as file:
        header_size = int.from_bytes(file.read(8), "little")
        entry = json.loads(file.read(header_size))["vectors"]
    rows, dim = entry["shape"]
    dtype, offset = FLOAT_TYPES[entry["dtype"]], 8 + header_size + entry["data_offsets"][0]
    if mmap is None or not rows * dim:
        return np.fromfile(path, dtype, rows * dim, offset=offset).reshape(rows, dim)
    return np.memmap(path, dtype, mmap, offset, (rows, dim))
