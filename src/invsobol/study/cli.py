"""`invsobol init`: write a study folder that runs as it is."""

import argparse
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from invsobol.study.layout import SHIPPED

TEMPLATES = ("hapke", "simulator", "table", "fingerprinting")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="invsobol", description="Start a study. Snakemake runs it.")
    command = parser.add_subparsers(required=True, dest="command").add_parser("init", help="write a study folder")
    command.add_argument("directory", type=Path, help="a new folder, or one whose files have other names")
    command.add_argument("--template", choices=TEMPLATES, default="simulator", help="default: %(default)s")
    options = parser.parse_args(arguments)
    try:
        init(options.directory, options.template)
    except (OSError, ValueError) as error:
        sys.exit(f"invsobol: {error}")
    print(f"Edit {options.directory / 'config.yaml'}, or run it as it is:")
    print(f"  cd {shlex.quote(str(options.directory))} && snakemake --cores 2")


def init(directory: Path, template: str) -> None:
    """Nothing is written if a file is in the way. Files that already are as they should be are left alone."""
    files = {directory / name: content for name, content in _files(template).items()}
    missing = {
        path: content for path, content in files.items() if not (path.is_file() and path.read_bytes() == content)
    }
    if taken := [str(path) for path in missing if path.exists() or path.is_symlink()]:
        raise ValueError(f"{', '.join(taken)} would be overwritten, so nothing was written. Choose another folder.")
    for path in missing:
        path.parent.mkdir(parents=True, exist_ok=True)
    for path, content in missing.items():
        with path.open("xb") as file:
            file.write(content)


def _files(template: str) -> dict[str, bytes]:
    common = [SHIPPED / "Snakefile", *SHIPPED.glob("profiles/*/config.yaml")]
    files = {str(path.relative_to(SHIPPED)): path.read_bytes() for path in common}
    if template == "hapke":
        return files | {
            "config.yaml": (SHIPPED / "config.yaml").read_bytes().replace(b"workflow/resources/", b""),
            "geometries.csv": (SHIPPED / "workflow/resources/geometries.csv").read_bytes(),
        }
    return files | {path.name: path.read_bytes() for path in (SHIPPED / "examples" / template).glob("[!.]*.*")}
