"""How each reviewer is installed, started and spoken to."""

import json
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from changes import Change, ChangedFile
from meter import MODEL, Json, readable
from script import LINES_READ, Dialect, Review
from server import Reply, Script

BENCH = Path(__file__).resolve().parent
NPM_PEERS = ["@alibaba-group/open-code-review@1.12.4", "@anthropic-ai/claude-code@2.1.358"]
SYSTEM_PROMPT = "You review a pull request, and report only the real defects that it introduces."


@dataclass(frozen=True)
class Job:
    """One run of one reviewer, and the model that it gets."""

    command: list[str]
    review: Review
    script: Script
    stdin: str = ""


@dataclass(frozen=True)
class Reviewer:
    name: str
    job: Callable[[Change], Job]


def environment(model_url: str) -> dict[str, str]:
    """Points every reviewer at the scripted model, and switches off their other traffic."""
    return {
        "ANTHROPIC_BASE_URL": model_url,
        "ANTHROPIC_API_KEY": "dummy-key-for-the-benchmark",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
        "OCR_LLM_URL": f"{model_url}/v1/messages",
        "OCR_LLM_TOKEN": "dummy-key-for-the-benchmark",
        "OCR_LLM_MODEL": MODEL,
        "OCR_USE_ANTHROPIC": "true",
        "OCR_NO_UPDATE": "1",
    }


def read_tool(path: str, line: int) -> tuple[str, Json]:
    return "Read", {"file_path": path, "offset": line, "limit": LINES_READ}


OUR_DIALECT = Dialect(
    '<assigned path="{path}"', read_tool, Reply(calls=[("ReportFindings", {"findings": []})])
)


def agent_review(binary: Path, *arguments: str) -> Reviewer:
    def job(change: Change) -> Job:
        command = [str(binary), "review", "--base=base", "--head=change", "--format=json"]
        review = Review(change.files, OUR_DIALECT)
        return Job([*command, *arguments], review, review)

    return Reviewer("agent-review", job)


def install_peers(folder: Path) -> None:
    options = ["--ignore-scripts", "--no-audit", "--no-fund", "--save-exact", "--silent"]
    subprocess.run(["npm", "install", f"--prefix={folder}", *options, *NPM_PEERS], check=True)


def peers(folder: Path) -> list[Reviewer]:
    # The native programs, so that no peer is charged for starting its Node launcher.
    ocr = next(folder.glob("node_modules/@alibaba-group/ocr-linux-*/bin/opencodereview"))
    claude = min(folder.glob("node_modules/@anthropic-ai/claude-code-linux-*/claude"))
    return [
        Reviewer("Agent SDK, a query a file", sdk_pipeline),
        Reviewer("One `claude -p`", lambda change: plain_agent(claude, change)),
        Reviewer("open-code-review, a file a group", lambda change: open_review(ocr, 1, change)),
        Reviewer("open-code-review, ten a group", lambda change: open_review(ocr, 10, change)),
    ]


def sdk_pipeline(change: Change) -> Job:
    review = claude_review(change)
    command = [sys.executable, str(BENCH / "sdk_pipeline.py"), MODEL, SYSTEM_PROMPT]
    return Job(command, review, review, json.dumps([claude_prompt([f]) for f in change.files]))


def plain_agent(claude: Path, change: Change) -> Job:
    review = claude_review(change)
    options = [f"--model={MODEL}", f"--system-prompt={SYSTEM_PROMPT}", "--permission-mode=dontAsk"]
    tools = ["--tools=Read,Glob,Grep", "--allowedTools=Read,Glob,Grep", "--setting-sources="]
    return Job([str(claude), "-p", *options, *tools], review, review, claude_prompt(change.files))


def claude_prompt(files: list[ChangedFile]) -> str:
    diffs = "".join(f'<file path="{file.path}">\n{file.diff}</file>\n' for file in files)
    return f"Review this change.\n\n{diffs}"


def claude_review(change: Change) -> Review:
    return Review(change.files, Dialect('<file path="{path}">', read_tool, Reply("No defects.")))


def open_review(program: Path, group_size: int, change: Change) -> Job:
    def read(path: str, line: int) -> tuple[str, Json]:
        last = line + LINES_READ - 1
        return "file_read", {"file_path": path, "start_line": line, "end_line": last}

    done = Reply(calls=[("task_done", {"state": "DONE"})])
    review = Review(change.files, Dialect('<file path="{path}">', read, done))

    def script(request: Json) -> Reply:
        """Its grouping and planning requests get the shortest valid answer, with no thinking."""
        if request.get("tools"):
            return review(request)
        if "file grouping assistant" not in readable(request["system"]):
            return Reply("Summary: no risk.\n\nIssues\n(none)")
        count = len(re.findall(r"^\[\d+\] ", readable(request["messages"]), re.MULTILINE))
        groups = [range(count)[first : first + group_size] for first in range(0, count, group_size)]
        return Reply(json.dumps([{"label": f"g{g[0]}", "files": list(g)} for g in groups]))

    # By default it leaves out tests and documents, which the others review.
    rule = f"--rule={BENCH / 'every-file.json'}"
    command = [str(program), "review", "--from=base", "--to=change", "--format=json", rule]
    return Job(command, review, script)
