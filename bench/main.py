"""Measures agent-review beside its peers, against one scripted and metered model.

Needs Linux, git, npm and permission to make a network namespace. It spends no money.
"""

import argparse
import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

import grid
import scale
import scenarios
from changes import Commits
from reviewers import BENCH, agent_review, install_peers, peers

SCENARIOS = ["bill", "overhead", "parallel", "git", "grid", "scale"]

# Size: repository, what the commits are, base, head.
PUBLIC_CHANGES = {
    "small": (
        "pytest-dev/pytest",
        "#14126",
        "2f26a02d7a12c23a42b93f2b52702e52f75a5716",
        "59dc7f6fa08389798b69a9df2de9a8519181f92c",
    ),
    "large": (
        "cli/cli",
        "#3286",
        "5a3641540fc1ddf1c8528e58c4865fd35cd6bef0",
        "9ec1e21d4cf21e0b1d0ab5526adab187444836c2",
    ),
    "files100": (
        "cli/cli",
        " up to 44ee177",
        "c657cfac370ef33696cd19aaca187abbf6b3a9f9",
        "44ee17760709bedf1cad7e452e61751489b81a33",
    ),
    "files300": (
        "cli/cli",
        " up to b215d03",
        "a7e2fc49b0be58c25e69571504076cb8537c6bd9",
        "b215d03e7b5990ea35bc0870a55d7b84f5d8c987",
    ),
    "huge": (
        "astral-sh/ruff",
        " up to fca5c7c",
        "9ef3f9123ea3e639e773ecc58f10cccfc26b2486",
        "fca5c7cf2cd2f8338f18b9485f936b8e9f07bd0b",
    ),
}


def main() -> None:
    options = parse_arguments()
    work = Path(os.environ["BENCH_DIR"]).resolve()
    chosen = options.only or SCENARIOS
    sizes = {"bill": ["small", "large"], "overhead": ["small"], "parallel": ["large"]}
    cells = list(dict.fromkeys(options.cell or grid.CELLS))
    sizes["grid"] = [grid.SIZES[cell.files] for cell in cells]
    sizes["scale"] = []
    needed = {size for scenario in chosen for size in sizes.get(scenario, ["huge"])}
    changes = {
        size: commits(size, options).load(work / "clones", check_out=size != "huge")
        for size in needed
    }

    # Whatever needs the network is done first. Then we start again with only loopback.
    if not options.isolated:
        if not options.ours:
            install_peers(work / "peers")
        binary = options.binary or build()
        again = [sys.executable, "-B", __file__, "--isolated", f"--binary={binary}", *sys.argv[1:]]
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", *again])
    bring_loopback_up()

    binary = options.binary.resolve()
    reviewers = [agent_review(binary, *options.arguments)]
    if not options.ours:
        reviewers += peers(work / "peers")
    if "bill" in chosen:
        scenarios.bill_and_wall_time(changes["small"], reviewers)
        scenarios.bill_and_wall_time(changes["large"], reviewers)
    if "overhead" in chosen:
        scenarios.own_overhead(changes["small"], reviewers, options.repeats)
    if "parallel" in chosen:
        scenarios.parallel_agents(changes["large"], binary)
    if "git" in chosen:
        scenarios.against_git(changes["huge"], binary, options.repeats)
    if "grid" in chosen:
        setup = grid.Setup(binary, options.arguments, options.speed)
        grid.run_grid(cells, changes, setup, options.jobs)
    if "scale" in chosen:
        scale.run_jobs(options.job or list(scale.JOBS), binary, options.size)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    add = parser.add_argument
    add("--ours", action="store_true", help="leave the peers out")
    add("--only", action="append", choices=SCENARIOS, help="run this scenario; may be repeated")
    add("--binary", type=Path, help="the agent-review to measure (default: a release build)")
    add("--repeats", type=int, default=9, help="runs behind each median (default: %(default)s)")
    add(
        "--cell",
        action="extend",
        type=grid.matching,
        help="only the grid's cells with these values, such as"
        " thinking=7800,turns=4,limit=none,files=100; may be repeated",
    )
    add("--speed", type=float, help="the grid's simulated seconds a second (default: by thinking)")
    add("--jobs", type=int, default=8, help="cells of the grid at once (default: %(default)s)")
    add("--job", action="append", choices=scale.JOBS, help="in scale, this job; may be repeated")
    add("--size", type=float, default=1, help="in scale, multiply every size by this")
    add(
        "--source",
        default="https://github.com/{owner}/{name}",
        help="the path or URL to clone the public changes from (default: %(default)s)",
    )
    for size, (repository, label, _, _) in PUBLIC_CHANGES.items():
        about = f"measure these commits in place of {repository}{label}"
        add(f"--{size}", nargs=3, metavar=("CLONE", "BASE", "HEAD"), help=about)
    add("--isolated", action="store_true", help=argparse.SUPPRESS)
    add(
        "arguments",
        nargs="*",
        help="after --, more flags for our review in bill, overhead and grid",
    )
    return parser.parse_args()


def commits(size: str, options: argparse.Namespace) -> Commits:
    if own := getattr(options, size):
        return Commits.in_clone(*own)
    repository, label, base, head = PUBLIC_CHANGES[size]
    owner, name = repository.split("/")
    return Commits(repository + label, options.source.format(owner=owner, name=name), base, head)


def build() -> Path:
    command = [
        "cargo",
        "build",
        "--release",
        "--locked",
        "--message-format=json-render-diagnostics",
    ]
    messages = map(json.loads, subprocess.check_output(command, cwd=BENCH.parent).splitlines())
    return next(Path(message["executable"]) for message in messages if message.get("executable"))


def bring_loopback_up() -> None:
    set_interface_flags, up = 0x8914, 1
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_interface_flags, struct.pack("16sH22x", b"lo", up))


if __name__ == "__main__":
    main()
