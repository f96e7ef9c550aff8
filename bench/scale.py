"""How CPU time and memory grow when a job is ten times as large.

A job makes an input of the given size, and its last run is the one that is measured. It returns how
many of the input's items that run dealt with, so that a program cannot look fast by doing less.
"""

import json
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from changes import git
from measure import Measurement
from past_pulls import serve_pulls
from project import DEFECT, MENDED, TO_FIXER, Files, Project, function, model
from reviewers import environment
from scenarios import heading, milliseconds, row
from server import INSTANT, serve

OTHER_SERVICES = ["OPENAI_BASE_URL", "GITHUB_API_URL", "GITHUB_GRAPHQL_URL", "GITHUB_SERVER_URL"]

Defects = Callable[[int, str], Files]
"""Files with that many defects, each on a line with the given text."""


def in_one_file(size: int, total: str) -> Files:
    return {"means.py": "".join(function(number, total) for number in range(size))}


def in_many_files(size: int, total: str) -> Files:
    return {f"part{n // 10}/mean{n}.py": function(n, total) for n in range(size)}


def review(defects: Defects, project: Project, size: int) -> int:
    project.start({}, defects(size, "total"))
    return len(project.review()["findings"])


def review_edits(project: Project, size: int) -> int:
    """Each finding has a hunk of its own."""
    text = "".join(f"{function(number)}LIMIT_{number} = 1\n\n\n" for number in range(size))
    project.start({"means.py": text.replace(DEFECT, "")}, {"means.py": text})
    return len(project.review()["findings"])


def review_again(defects: Defects, project: Project, size: int) -> int:
    """Every finding has moved, and the branch has a new name."""
    review(defects, project, size)
    git(project.root, "switch", "--quiet", "--create", "renamed")
    project.commit(
        {path: f"import math\n\n{text}" for path, text in defects(size, "total").items()}
    )
    return len(project.review()["findings"])


def review_mended(defects: Defects, project: Project, size: int) -> int:
    """The code of every finding is gone, so each is looked for in the whole change."""
    review(defects, project, size)
    project.commit(
        {path: text.replace(DEFECT, MENDED) for path, text in defects(size, "total").items()}
    )
    return sum(finding["state"] == "fixed" for finding in project.review()["closed"])


def fix(defects: Defects, total: str, flag: str, project: Project, size: int) -> int:
    project.start({}, defects(size, total))
    project.review()
    return project.run("fix", flag).count(MENDED)


def dismiss(project: Project, size: int) -> int:
    project.start({}, in_one_file(size, "total"))
    first, *_ = findings = project.review()["findings"]
    project.run("dismiss", first["id"], "The list is never empty.")
    return len(findings)


def saved_report(project: Project, size: int) -> int:
    project.start({}, in_one_file(1, "total"))
    report = project.review()
    [found] = report["findings"]
    report["findings"] = [
        found | {"id": f"{n:08x}", "line": n + 1, "end_line": n + 1} for n in range(size)
    ]
    sarif = project.run(
        "report", project.beside("saved.json", json.dumps(report)), "--format=sarif"
    )
    return len(json.loads(sarif)["runs"][0]["results"])


def stats(project: Project, size: int) -> int:
    with serve_pulls(size) as url:
        project.variables |= dict.fromkeys(OTHER_SERVICES, url) | {"GITHUB_TOKEN": "dummy-token"}
        figures = json.loads(project.run("stats", "--repo=bench/shop", "--format=json"))
    return int(figures["pull_requests"]["reviewed"])


def rules_in_folders(size: int) -> Files:
    return {f"part{n}/AGENTS.md": f"Round the means of series {n}.\n" for n in range(size)}


def rules_by_glob(size: int) -> Files:
    rule = "---\npaths: part{0}/**/*.py\n---\nRound the means of series {0}.\n"
    return {f".claude/rules/part{n}.md": rule.format(n) for n in range(size)}


def rules_for_all(size: int) -> Files:
    return {f".claude/rules/rule{n}.md": f"Name series {n}.\n" for n in range(size)}


def plan_with_rules(rules: Callable[[int], Files], project: Project, size: int) -> int:
    project.start(rules(size), {f"part{n}/limit.py": f"LIMIT_{n} = 1\n" for n in range(size)})
    return len(project.review("--plan")["instructions"])


def doctor(project: Project, size: int) -> int:
    sources = {f"part{n // 10}/limit{n}.py": f"LIMIT_{n} = 1\n" for n in range(10 * size)}
    project.start(
        sources | rules_in_folders(size) | rules_by_glob(size // 10), {"new.py": "A = 1\n"}
    )
    checks = project.run("doctor", "--engine=none")
    return size if f"{size + size // 10} files loaded" in checks else 0


def records(size: int, version: int) -> object:
    return [{"id": n, "name": f"item {n}", "price": n * 7 % 90 + version} for n in range(size)]


def packages(size: int, version: int) -> object:
    address = "https://registry.npmjs.org/p{0}/-/p{0}-{1}.0.0.tgz"
    entries = {
        f"node_modules/p{n}": {"version": f"{version}.0.0", "resolved": address.format(n, version)}
        for n in range(size)
    }
    return {"lockfileVersion": 3, "packages": entries}


def cells(size: int, version: int) -> object:
    output = {"output_type": "stream", "name": "stdout", "text": [f"run {version}\n"] * 3}
    cell = {"cell_type": "code", "metadata": {}, "outputs": [output]}
    return {"cells": [cell | {"source": [f"step_{n} = {n * version}"]} for n in range(size)]}


def changed_json(path: str, make: Callable[[int, int], object], project: Project, size: int) -> int:
    old, new = ({path: json.dumps(make(size, version), indent=1)} for version in (1, 2))
    project.start(old, new | {"limit.py": "LIMIT = 1\n"})
    return size if project.review()["status"] == "complete" else 0


def diagnostics(project: Project, size: int) -> int:
    """A linter has fifty complaints for each finding."""
    project.start({}, in_many_files(size, "total"))
    lines = [
        {"message": f"Complaint {n}", "location": {"path": path, "range": {"start": {"line": 3}}}}
        for path in in_many_files(size, "total")
        for n in range(50)
    ]
    linted = project.beside("lint.jsonl", "\n".join(map(json.dumps, lines)))
    return len(project.review(f"--diagnostics={linted}")["findings"])


BY_FIXER = f"{TO_FIXER}(items)"
JOBS: dict[str, tuple[Callable[[Project, int], int], int, str]] = {
    "review-one-file": (partial(review, in_one_file), 100, "findings"),
    "review-hunks": (review_edits, 100, "findings"),
    "review-files": (partial(review, in_many_files), 100, "findings"),
    "rerun-one-file": (partial(review_again, in_one_file), 100, "findings"),
    "rerun-files": (partial(review_again, in_many_files), 100, "findings"),
    "mended-one-file": (partial(review_mended, in_one_file), 100, "findings"),
    "mended-files": (partial(review_mended, in_many_files), 100, "findings"),
    "fix-one-file": (partial(fix, in_one_file, "total", "--all"), 30, "suggestions"),
    "fix-one-file-dry": (partial(fix, in_one_file, "total", "--dry-run"), 30, "suggestions"),
    "fix-files": (partial(fix, in_many_files, "total", "--all"), 100, "suggestions"),
    "fixer-one-file": (partial(fix, in_one_file, BY_FIXER, "--all"), 20, "fixers"),
    "fixer-files": (partial(fix, in_many_files, BY_FIXER, "--dry-run"), 20, "fixers"),
    "dismiss": (dismiss, 100, "findings"),
    "stats": (stats, 400, "pull requests"),
    "doctor": (doctor, 200, "folders"),
    "rules-in-folders": (partial(plan_with_rules, rules_in_folders), 300, "rule files"),
    "rules-by-glob": (partial(plan_with_rules, rules_by_glob), 100, "rule files"),
    "rules-for-all": (partial(plan_with_rules, rules_for_all), 50, "rule files"),
    "json-data": (partial(changed_json, "prices.json", records), 2_000, "records"),
    "json-lock-file": (partial(changed_json, "package-lock.json", packages), 2_000, "packages"),
    "json-notebook": (partial(changed_json, "steps.ipynb", cells), 1_000, "cells"),
    "json-diagnostics": (diagnostics, 100, "findings"),
    "json-report": (saved_report, 1_000, "findings"),
}


def run_jobs(names: list[str], binary: Path, factor: float) -> None:
    heading("At ten times the size", "Job | Size | CPU | Ratio | Peak memory | Ratio")
    for name in names:
        job, size, unit = JOBS[name]
        size = round(size * factor)
        small, large = (run_job(job, it, binary) for it in (size, 10 * size))
        memory = small.memory.resident, large.memory.resident
        row(
            name,
            f"{size:,} → {10 * size:,} {unit}",
            f"{milliseconds([small.cpu])} → {milliseconds([large.cpu])}",
            f"{large.cpu / small.cpu:.1f}",
            f"{memory[0]:.0f} → {memory[1]:.0f} MiB",
            f"{memory[1] / memory[0]:.1f}",
        )


def run_job(job: Callable[[Project, int], int], size: int, binary: Path) -> Measurement:
    with tempfile.TemporaryDirectory() as folder, serve(model, INSTANT) as server:
        (root := Path(folder, "shop")).mkdir()
        variables = environment(server.url) | dict.fromkeys(OTHER_SERVICES, server.url)
        variables |= {"AGENT_REVIEW_MAX_COST": "1000", "XDG_CACHE_HOME": f"{folder}/cache"}
        project = Project(root, binary, variables | {"AWS_EC2_METADATA_DISABLED": "true"})
        if (done := job(project, size)) != size:
            raise SystemExit(
                f"only {done} of {size} were dealt with:\n{project.last.stdout[-2000:]}"
            )
    return project.last
