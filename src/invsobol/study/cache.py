"""The cache: one folder per result, named by a key, complete or absent, and checked before it is read."""

import hashlib
import json
import shutil
import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

_MANIFEST = "manifest.json"


def key_of(*parts: object) -> str:
    """The order of a mapping counts, as that of the parameters does."""
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:16]


def digest(path: Path | str) -> str:
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except FileNotFoundError:
        return "missing"


def is_installed(path: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A temporary name beside `path`. What is written there becomes `path` in one step, or is removed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{uuid.uuid4().hex}")
    try:
        yield draft
        if not path.is_dir():  # Otherwise a job that outlived a killed run has just written the same entry.
            draft.replace(path)
    finally:
        remove(draft)


@contextmanager
def new_entry(path: Path, notes: Sequence[str] = ()) -> Iterator[Path]:
    """A folder to fill. `notes` is read at the end, and kept with the files."""
    with draft_of(path) as draft:
        draft.mkdir()
        yield draft
        digests = {file.name: digest(file) for file in sorted(draft.iterdir())}
        (draft / _MANIFEST).write_text(json.dumps({"digests": digests, "notes": list(notes)}))


def verify(entry: Path) -> Path:
    """Remove a damaged entry, so that the next run makes it again."""
    try:
        digests = json.loads((entry / _MANIFEST).read_bytes())["digests"]
        damaged = [name for name, expected in digests.items() if digest(entry / name) != expected]
    except (FileNotFoundError, ValueError, KeyError):
        damaged = [_MANIFEST]
    if damaged:
        remove(entry)
        raise ValueError(
            f"The cache file {entry / damaged[0]} is damaged. It has been deleted: run the same command again."
        )
    return entry


def notes_of(entry: Path) -> list[str]:
    return json.loads((entry / _MANIFEST).read_bytes())["notes"]


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        doomed = path.with_name(f".removed-{uuid.uuid4().hex}")  # An interruption must not leave half an entry.
        shutil.rmtree(path.rename(doomed))
    else:
        path.unlink(missing_ok=True)


def prune(folder: Path, keep: Collection[Path]) -> int:
    """Remove every entry, and every leftover of a crash, that is not in `keep`. Returns how many there were."""
    unused = [entry for entry in folder.glob("*/*") if entry not in keep]
    for entry in unused:
        remove(entry)
    return len(unused)
