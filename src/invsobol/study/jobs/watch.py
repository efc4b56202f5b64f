"""Notice the files that a simulator opens by itself, which no import statement or setting names.

The first digest of each is recorded. Later keys take in only the files that differ from their record, so
finding a file changes no key, while editing it does.
"""

import json
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from invsobol.study.cache import digest, draft_of, is_installed, key_of
from invsobol.study.jobs.job import changed_in_mid_run
from invsobol.study.layout import CACHE

_SYSTEM = ("/dev", "/etc", "/proc", "/sys", "/usr/bin", "/usr/lib", "/usr/share", f"{sys.base_prefix}/lib")


def recorded(folder: Path) -> dict[str, str]:
    records = {}
    for record in folder.glob("*.json"):
        try:
            records.update(json.loads(record.read_bytes()))
        except ValueError:
            raise ValueError(f"The cache file {record} is damaged. Delete {CACHE} and run again.") from None
    return dict(sorted(records.items()))


@contextmanager
def watching(folder: Path, *, known: Iterable[str], options: Iterable[Any]) -> Iterator[None]:
    """Record in `folder` the files that the block reads and never writes, other than the `known` ones."""
    watcher = _Watcher(ignored={Path(path).resolve() for path in known})
    watcher.mention(options)
    sys.addaudithook(watcher.on_event)
    try:
        yield
    finally:
        watcher.active = False
    earlier = recorded(folder)
    for path, seen in watcher.digests.items():
        name = str(path.relative_to(watcher.home) if path.is_relative_to(watcher.home) else path)
        if path not in watcher.read and digest(path) != seen:
            continue  # Some program's output, such as a log.
        if not seen == digest(path) == earlier.get(name, seen):
            raise changed_in_mid_run(name)
        with draft_of(folder / f"{key_of(name)}.json") as draft:
            draft.write_text(json.dumps({name: seen}))


@dataclass
class _Watcher:
    """Sees what Python opens. Of compiled code and other programs it sees only the names that they are given."""

    ignored: set[Path]
    digests: dict[Path, str] = field(default_factory=dict)
    read: set[Path] = field(default_factory=set)
    home: Path = field(default_factory=Path.cwd)
    start: float = field(default_factory=time.time)
    active: bool = True

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self.active or event not in ("open", "subprocess.Popen", "ctypes.dlopen"):
            return
        self.active = False  # Taking a digest opens a file too.
        try:
            if event != "open":
                self.mention(arguments[1] if event == "subprocess.Popen" else arguments)
            elif not isinstance(arguments[0], int):
                self._open(_source(Path(os.fsdecode(arguments[0]))).resolve(), flags=arguments[2])
        finally:
            self.active = True

    def mention(self, words: Iterable[Any]) -> None:
        for word in words:
            if isinstance(word, str | os.PathLike):
                for text in (str(word), *re.split(r"[\s=]", str(word))):
                    if os.path.isfile(text):  # noqa: PTH113 (Path.is_file fails on text too long for a name)
                        self._note(Path(text).resolve())

    def _open(self, path: Path, flags: int) -> None:
        if flags & (os.O_WRONLY | os.O_RDWR):
            self.digests.pop(path, None)
            self.ignored.add(path)
        else:
            self.read.add(path)
            self._note(path)

    def _note(self, path: Path) -> None:
        if path not in self.ignored:
            self.ignored.add(path)
            if _is_users(path, self.home) and not self.start <= path.stat().st_mtime <= time.time():  # Else an output.
                self.digests[path] = digest(path)


def _source(path: Path) -> Path:
    try:
        return Path(source_from_cache(str(path)))
    except ValueError:
        return path


def _is_users(path: Path, home: Path) -> bool:
    beyond_home = path.parts[len(Path(os.path.commonpath([path, home])).parts) :]
    is_cache = any(part.startswith((".", "__pycache__")) for part in beyond_home[:-1])
    is_system = is_installed(path) or any(path.is_relative_to(top) and not home.is_relative_to(top) for top in _SYSTEM)
    return not is_cache and not is_system and path.is_file()
