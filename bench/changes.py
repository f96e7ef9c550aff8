"""The changes under review: private clones with the branches `base` and `change`."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ChangedFile:
    path: str
    changed_lines: int
    first_line: int | None
    """Where the first hunk starts. None for a file with no text to read, such as a deleted one."""
    diff: str


@dataclass(frozen=True)
class Change:
    name: str
    root: Path
    files: list[ChangedFile]

    def __str__(self) -> str:
        lines = sum(file.changed_lines for file in self.files)
        return f"{self.name}: {len(self.files):,} files, {lines:,} lines"


@dataclass(frozen=True)
class Commits:
    name: str
    source: str
    """A clone's path or a URL."""
    base: str
    head: str

    @classmethod
    def in_clone(cls, clone: str, base: str, head: str) -> "Commits":
        root = Path(clone).resolve()
        head = git(root, "rev-parse", "--verify", f"{head}^{{commit}}").strip()
        base = git(root, "merge-base", base, head).strip()
        return cls(f"{root.name} {head[:7]}", str(root), base, head)

    def load(self, folder: Path, *, check_out: bool) -> Change:
        root = folder / f"{self.base[:12]}-{self.head[:12]}"
        if not root.exists():
            folder.mkdir(parents=True, exist_ok=True)
            git(folder, "clone", "--quiet", "--shared", "--no-checkout", self.source, root.name)
        git(root, "update-ref", "refs/heads/base", self.base)
        git(root, "update-ref", "refs/heads/change", self.head)
        if check_out:
            git(root, "checkout", "--quiet", "--force", "change", "--")
        return Change(self.name, root, changed_files(root))


def changed_files(root: Path) -> list[ChangedFile]:
    paths = git(root, "diff", "-M", "--name-only", "-z", "base", "change", "--").split("\0")[:-1]
    patch = git(root, "diff", "-M", "--no-color", "--no-ext-diff", "base", "change", "--")
    # A file that changes type gets two sections under the same first line.
    sections: dict[str, str] = {}
    for section in re.split(r"^(?=diff --git )", patch, flags=re.MULTILINE)[1:]:
        sections[section.partition("\n")[0]] = section
    return [changed_file(*pair) for pair in zip(paths, sections.values(), strict=True)]


def changed_file(path: str, diff: str) -> ChangedFile:
    hunk = re.search(r"^@@ -\S+ \+(\d+)", diff, re.MULTILINE)
    if hunk is None:
        return ChangedFile(path, 0, None, diff)
    changed_lines = len(re.findall(r"^[+-]", diff[hunk.end() :], re.MULTILINE))
    return ChangedFile(path, changed_lines, int(hunk[1]) or None, diff)


def git(root: Path, *arguments: str) -> str:
    output = subprocess.check_output(["git", *arguments], cwd=root)
    return output.decode(errors="replace")
