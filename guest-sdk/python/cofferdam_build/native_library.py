"""The module `_cofferdam_native`, as a library for the interpreter.

It is kept compiled beside its sources, so that building the interpreter needs no C compiler. The SDK is carried as
text, so the file is Base64, after a line with the digest of the sources. `./x python-native` writes it.
"""

import base64
import hashlib

from cofferdam_build import sdk

FILE_NAME = "_cofferdam_native.abi3.so"
SOURCES = sdk.FOLDER / "native"
_COMPILED = SOURCES / "wasm32" / "library.base64"


def library() -> bytes:
    return base64.b64decode(_COMPILED.read_bytes().partition(b"\n")[2])


def is_current() -> bool:
    return _COMPILED.read_bytes().startswith(_digest_line())


def save(compiled: bytes) -> None:
    _COMPILED.write_bytes(_digest_line() + base64.encodebytes(compiled))


def _digest_line() -> bytes:
    sources = b"".join(path.read_bytes() for path in sorted(SOURCES.rglob("*.[ch]")))
    return f"sources sha256:{hashlib.sha256(sources).hexdigest()}\n".encode()
