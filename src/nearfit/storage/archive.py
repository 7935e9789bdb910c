"""The file itself: a zip of ``fit.json``, which describes the records, and ``arrays.bin``."""

import json
import os
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from nearfit.errors import InputError
from nearfit.storage.atomic import replacing
from nearfit.storage.codec import Decoder, Encoder

T = TypeVar("T")

FORMAT, VERSION = "nearfit", 1
_DESCRIPTION, _ARRAYS = "fit.json", "arrays.bin"
# What zipfile, json and the checks of records raise on meeting something they do not expect.
_DAMAGE = (
    zipfile.BadZipFile,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


class _NewerFile(InputError):
    """Set apart so that it is not reported as damage."""


def write(path: str | os.PathLike[str], fit: dict[str, Any]) -> None:
    encoder = Encoder()
    root = encoder.encode(fit)
    description = {"format": FORMAT, "version": VERSION, "objects": encoder.objects, "fit": root}
    text = json.dumps(description, separators=(",", ":"), allow_nan=False)
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DESCRIPTION), text)
        with archive.open(zipfile.ZipInfo(_ARRAYS), "w", force_zip64=True) as member:
            for array in encoder.arrays:
                member.write(array.data)


def read(path: str | os.PathLike[str], restore: Callable[[Any], T]) -> T:
    """What ``restore`` makes of a file's records. Whatever fails on the way is an InputError."""
    with Path(path).expanduser().open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                description = json.loads(_member(archive, _DESCRIPTION))
                _check_version(description, path)
                decoder = Decoder(description["objects"], _member(archive, _ARRAYS))
            return restore(decoder.decode(description["fit"]))
        except _NewerFile as error:
            raise InputError(str(error)) from None
        except _DAMAGE as error:
            raise InputError(
                f"{os.fspath(path)} is not a fit saved by nearfit, or it is truncated or damaged "
                f"({error}). Copy it again from its source, or save the fit anew."
            ) from error


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    # With no compression, a file can never ask for more memory than its own size suggests.
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} is compressed")
    return archive.read(name)


def _check_version(description: dict[str, Any], path: str | os.PathLike[str]) -> None:
    if description["format"] != FORMAT or description["version"] < 1:
        raise ValueError("it has another format")
    if description["version"] > VERSION:
        raise _NewerFile(
            f"{os.fspath(path)} was saved by a newer nearfit, in format version "
            f"{description['version']}; this one reads up to version {VERSION}. Upgrade nearfit."
        )
