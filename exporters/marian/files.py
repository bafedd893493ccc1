"""The files of a Marian model, in a folder or a ZIP, each gzipped or not. Nothing is unpacked to disk."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from seqedge.runtime.bundle.manifest import MANIFEST_FILE
from seqedge.runtime.errors import CheckpointError

LARGEST_MODEL = 4_000_000_000  # in bytes, unpacked
LARGEST_OTHER = 50_000_000
# Weights pack to no less than a half, and vocabularies to a fifth. A small file may pack in any way.
_HIGHEST_RATIO, _SMALL = 20, 20_000_000

# Shortlists, quality estimators and other programs' weights are .bin files too.
_MODEL = re.compile(r"(?!\.|.*\.optimizer\.)(.*\.npz|(model|.*\.intgemm).*\.bin)(\.gz)?", re.IGNORECASE)
_LFS_POINTER = b"version https://git-lfs"
_CHUNK = 1 << 24


def is_model_name(name: str) -> bool:
    return bool(_MODEL.fullmatch(name))


def is_marian(path: Path) -> bool:
    """Goes by names alone: a ZIP, a model's file, or a folder that holds one and is of no other kind."""
    if path.is_dir():
        is_other = (path / "config.json").exists() or (path / MANIFEST_FILE).exists()
        return not is_other and any(is_model_name(file.name) for file in path.iterdir())
    return path.is_file() and (_is_zip(path) or is_model_name(path.name))


@dataclass(frozen=True)
class MarianFiles:
    home: Path  # a folder or a ZIP
    stored: Mapping[str, str]  # a file's `plain_name` -> its path in `home`

    def __contains__(self, name: str) -> bool:
        return name in self.stored

    def path(self, name: str) -> Path:
        """For messages."""
        return self.home / self.stored[name]

    def read(self, name: str, limit: int = LARGEST_OTHER) -> bytes:
        data = io.BytesIO()
        with _reading(self.path(name)), ExitStack() as stack:
            if self.home.is_dir():
                stream, packed = (
                    stack.enter_context(self.path(name).open("rb")),
                    self.path(name).stat().st_size,
                )
            else:
                archive = stack.enter_context(zipfile.ZipFile(self.home))
                packed = self.home.stat().st_size
                check_members([archive.getinfo(self.stored[name])], packed, limit)
                stream = stack.enter_context(archive.open(self.stored[name]))  # type: ignore[arg-type]
            if stream.peek(len(_LFS_POINTER)).startswith(_LFS_POINTER):
                raise ValueError("it is only a pointer. Run `git lfs pull` to get the file")
            plain = (
                stack.enter_context(gzip.open(stream))
                if self.stored[name].lower().endswith(".gz")
                else stream
            )
            while chunk := plain.read(_CHUNK):
                _check_size(data.tell() + len(chunk), packed, limit)
                data.write(chunk)
        return data.getvalue()

    def text(self, name: str) -> str:
        with _reading(self.path(name)):
            return self.read(name).decode("utf-8-sig")


def files_at(path: Path) -> MarianFiles:
    """Of a folder or a ZIP, or those beside a model's file. In a ZIP they may lie in one subfolder."""
    if not _is_zip(path):
        folder = path if path.is_dir() else path.parent
        with _reading(folder):
            return _named(folder, [file.name for file in folder.iterdir() if file.is_file()])
    with _reading(path), zipfile.ZipFile(path) as archive:
        names = [member.filename for member in archive.infolist() if not member.is_dir()]
    members = {name: PurePosixPath(name.replace("\\", "/")) for name in names}
    folders = {member.parent for member in members.values() if is_model_name(member.name)}
    if len(folders) > 1:
        raise CheckpointError(f"{path} holds several models. Unpack it, and give the folder of one.")
    return _named(path, [name for name, member in members.items() if member.parent in folders])


def check_members(members: Sequence[zipfile.ZipInfo], packed: int, limit: int) -> None:
    """Before they are unpacked. zipfile keeps to a member's stated size, but not for bzip2 and LZMA."""
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise ValueError("its ZIP is compressed by another method than Deflate. Unpack it first")
    _check_size(sum(member.file_size for member in members), packed, limit)


def _check_size(size: int, packed: int, limit: int) -> None:
    if size > limit:
        raise ValueError(f"it is larger than {limit:,} bytes")
    if size > _SMALL + _HIGHEST_RATIO * packed:
        raise ValueError(f"it unpacks to over {_HIGHEST_RATIO} times its size, which no model does")


def plain_name(path: str) -> str:
    """In lower case, without the folders and .gz. A config's paths are those of another machine."""
    return re.sub(r"^.*[/\\]|\.gz$", "", path.lower())


def _named(home: Path, paths: list[str]) -> MarianFiles:
    """Where a file is there both gzipped and not, the plain one counts."""
    stored = {plain_name(path): path for path in sorted(paths, reverse=True)}
    return MarianFiles(home, {name: stored[name] for name in sorted(stored) if not name.startswith(".")})


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except zipfile.BadZipFile as error:
        raise CheckpointError(f"{file} is damaged or cut short: {error}. Download it again.") from error
    # zipfile raises RuntimeError for a password.
    except (OSError, EOFError, KeyError, ValueError, RuntimeError, zlib.error) as error:
        raise CheckpointError(f"{file} can't be read: {str(error).rstrip('.')}.") from error
