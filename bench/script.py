"""The work that the model does, which is the same for every reviewer."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from changes import ChangedFile
from meter import Json, readable
from server import Reply

LINES_READ = 60
THINKING_PER_FILE = 40
THINKING_PER_LINE = 3
MOST_LINES_THOUGHT_ABOUT = 100


@dataclass(frozen=True)
class Dialect:
    """How one reviewer talks to its model."""

    assignment: str
    """How a prompt puts the file `{path}` in the model's care."""
    read: Callable[[str, int], tuple[str, Json]]
    """The tool call that reads a path from a line on."""
    nothing_found: Reply


class Review:
    """Reads around the first hunk of each file in its care, then reports no finding."""

    def __init__(self, files: list[ChangedFile], dialect: Dialect) -> None:
        self.files = files
        self.dialect = dialect
        self.finished: list[list[ChangedFile]] = []
        """The files of each agent that came to its end."""

    def __call__(self, request: Json) -> Reply:
        prompt = readable(request["messages"][0])
        files = [f for f in self.files if self.dialect.assignment.format(path=f.path) in prompt]
        thinking = sum(thinking_tokens(file) for file in files)
        reads = [self.dialect.read(f.path, f.first_line) for f in files if f.first_line]
        if reads and turns_taken(request) == 0:
            return Reply(calls=reads, thinking_tokens=thinking)
        self.finished.append(files)
        return replace(self.dialect.nothing_found, thinking_tokens=thinking)


def thinking_tokens(file: ChangedFile) -> int:
    lines = min(file.changed_lines, MOST_LINES_THOUGHT_ABOUT)
    return THINKING_PER_FILE + THINKING_PER_LINE * lines


def turns_taken(request: Json) -> int:
    return sum(message["role"] == "assistant" for message in request["messages"])
