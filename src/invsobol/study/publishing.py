"""Copy a finished study from the cache to the fixed names under results/."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path

from invsobol.study.cache import draft_of, remove, verify
from invsobol.study.layout import RESULTS, STAMPS

_LEDGER = STAMPS / "files.json"


def publish(entries: Mapping[str, Path], stamp: Path) -> None:
    """`entries` maps folders of results/ to their contents. Of the other files there, only our own are removed."""
    copies = {
        str(Path(folder, file.name)): file
        for folder, entry in entries.items()
        for file in sorted(verify(entry).iterdir())
        if file.suffix not in ("", ".json")  # Snakemake's timestamp, and the manifest.
    }
    earlier = _published()
    for old_stamp in set(STAMPS.glob("*")) - {_LEDGER}:
        remove(old_stamp)
    _record({*earlier, *copies})
    for name in earlier:
        (RESULTS / name).unlink(missing_ok=True)
    for name, file in copies.items():
        with draft_of(RESULTS / name) as draft:
            shutil.copyfile(file, draft)
    _record(set(copies))
    stamp.touch()


def is_published(stamp: Path) -> bool:
    return stamp.exists() and bool(names := _published()) and all((RESULTS / name).exists() for name in names)


def _published() -> list[str]:
    try:
        names = json.loads(_LEDGER.read_bytes())
    except FileNotFoundError:
        return []
    except ValueError:
        raise ValueError(f"{_LEDGER} is damaged. Delete it, with {RESULTS}/tables and {RESULTS}/figures.") from None
    return [name for name in names if (RESULTS / name).resolve().is_relative_to(RESULTS.resolve())]


def _record(names: set[str]) -> None:
    with draft_of(_LEDGER) as draft:
        draft.write_text(json.dumps(sorted(names)))
