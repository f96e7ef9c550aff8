"""A made-up repository with planted defects, and a model that finds and mends each of them."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from changes import git
from measure import Measurement, measure
from meter import Json
from server import Reply
from thinker import diff_element, opening

Files = dict[str, str]
DEFECT, MENDED = "/ len(items)", "/ max(1, len(items))"
TO_FIXER = "sum"
"""A defect on a line with this word gets no suggestion, so that `fix` needs an agent for it."""


@dataclass
class Project:
    root: Path
    binary: Path
    variables: dict[str, str]
    last: Measurement = field(init=False)

    def start(self, base: Files, change: Files) -> None:
        """Commits `base` on `main`, and `change` on a branch of that name."""
        git(self.root, "init", "--quiet", "--initial-branch=main")
        self.commit(base)
        git(self.root, "switch", "--quiet", "--create", "change")
        self.commit(change)

    def commit(self, files: Files) -> None:
        for path, text in files.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_text(text)
        author = ["-c", "user.name=bench", "-c", "user.email=bench@example.com"]
        plain = [
            "-c",
            "commit.gpgsign=false",
            "-c",
            f"core.hooksPath={os.devnull}",
            "-c",
            "gc.auto=0",
        ]
        git(self.root, "add", "--all")
        git(self.root, *author, *plain, "commit", "--quiet", "--allow-empty", "--message=Work")

    def beside(self, name: str, text: str) -> str:
        """Writes a file outside the repository, and returns its path."""
        (path := self.root.with_name(name)).write_text(text)
        return str(path)

    def run(self, *arguments: str) -> str:
        command = [str(self.binary), *arguments]
        self.last = measure(command, self.root, self.variables, watch_memory=True)
        return self.last.stdout

    def review(self, *arguments: str) -> Json:
        report: Json = json.loads(self.run("review", "--format=json", *arguments))
        return report


def function(number: int, total: str = "total") -> str:
    """Python with one defect."""
    return (
        f"def mean_{number}(items, total):\n"
        f'    """The mean of series {number}."""\n'
        f"    mean_of_{number} = {total} {DEFECT}\n"
        f"    return round(mean_of_{number}, 2)\n\n\n"
    )


def model(request: Json) -> Reply:
    prompt = opening(request)
    if task := re.search(
        r'<fix id="\w+">\n([^:]+):.*?(mean_of_\d+ = .*?)\n</fix>', prompt, re.DOTALL
    ):
        edit = {"path": task[1], "old": task[2], "new": task[2].replace(DEFECT, MENDED)}
        return Reply(calls=[("ReportFix", {"edits": [edit]})])
    if ids := re.findall(r'<candidate id="(\w+)">', prompt):
        is_mended = re.search(rf"^\d+[+ ].*{re.escape(MENDED)}", prompt, re.MULTILINE)
        ruling = "rejected" if is_mended else "confirmed"
        verdicts = [{"id": it, "verdict": ruling, "reason": "I read the line."} for it in ids]
        return Reply(calls=[("ReportVerdicts", {"verdicts": verdicts})])
    findings = [
        finding(path, int(line), code)
        for path in re.findall(r'<assigned path="([^"]+)"', prompt)
        for line, code in re.findall(r"^(\d+)\+(.*)", diff_element(prompt, path), re.MULTILINE)
        if DEFECT in code
    ]
    return Reply(calls=[("ReportFindings", {"findings": findings})])


def finding(path: str, line: int, code: str) -> Json:
    name = code.split()[0]
    suggestion = None if TO_FIXER in code else code.replace(DEFECT, MENDED)
    return {
        "path": path,
        "line": line,
        "code": code,
        "severity": "high",
        "category": "bug",
        "title": f"{name} divides by zero",
        "body": f"With no items, e.g. from an empty report.csv, {name} raises an error.",
        "suggestion": suggestion,
    }
