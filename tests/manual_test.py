#!/usr/bin/env python3
"""Usage: tests/manual_test.py FAULTLINE [PAGE...]

Checks the manual's links, the paths that it names and its scenarios, and runs its commands.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)
PATH = re.compile(r"(?<![\w./-])(?:analysis|cmake|docs|examples|models|scenarios|sim|tests|tools)/[\w./-]*\w")

# These build or install the project, which the other tests do, or need data that it does not hold.
NOT_RUN = ("tools/", "sudo ", "cmake ", "build-", "build/tests/", "export ")

# What the commands meet in place of the real programs. Studies are cut short, since only their figures take time.
STAND_INS = r"""
faultline() {
  local words=() short=(--set expect=null --set precision=null)
  while (($#)); do
    if [[ $1 == --runs || $1 == --precision ]]; then shift; else words+=("$1"); fi
    shift
  done
  [[ ${words[*]} != *google-sort* ]] || short+=(--set horizon=10s)
  case ${words[0]} in
    run | sweep) words+=("${short[@]}" --runs 1) ;;
    tune | break-even) words+=("${short[@]}" --runs 2) ;;
  esac
  "$BINARY" "${words[@]}"
}
sbatch() {
  local last=${1##*-}
  for ((task = 1; task <= last; ++task)); do
    SLURM_ARRAY_TASK_MIN=1 SLURM_ARRAY_TASK_MAX=$last SLURM_ARRAY_TASK_COUNT=$last SLURM_ARRAY_TASK_STEP=1 \
      SLURM_ARRAY_TASK_ID=$task FAULTLINE=$BINARY "${@:3}" --runs 1
  done
}
"""


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each link within the project, as a file and an anchor."""
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        name, _, anchor = target.partition("#")
        yield (page.parent / name).resolve() if name else page, anchor


def dead_ends(page):
    for file, anchor in links(page):
        if not file.exists() or (anchor and anchor not in anchors(file)):
            yield f"a link to {os.path.relpath(file, ROOT)}#{anchor} leads nowhere"
    for path in PATH.findall(" ".join(re.findall(r"`([^`]+)`", page.read_text()))):
        names_a_test = (ROOT / "tests" / f"{path}_test.cpp").exists()
        if not (ROOT / path).exists() and not names_a_test and path != "cmake/faultline":  # which is installed
            yield f"there is no {path}"
    if page.parent.name == "docs" and page not in dict(links(ROOT / "README.md")):
        yield "README.md does not list it"


def scenario_in(block):
    """The scenario that a block of JSON is, or one around the strategy that it is."""
    if '"workload"' in block:
        return block
    if '"engine"' not in block:
        return None
    strategy = block if block.startswith('"') else f'"s": {block}'
    stages = """{"name": "sales", "tasks": 1, "task_time": "1s"},
                {"name": "join", "from": ["sales"], "tasks": 1, "task_time": "1s"}"""
    if '"storm"' in block:
        workload = '"duration": "1h", "stages": [{"name": "source", "tasks": 1, "rate": "1/s", "record_time": "1ms"}]'
    else:
        workload = f'"stages": [{stages}]'
    return f'{{"cluster": {{"nodes_per_rack": 2}}, "workload": {{{workload}}}, "strategies": {{{strategy}}}}}'


def commands(page, folder):
    """Those in blocks, in order, and then those in the text that name a shipped scenario."""
    for number, (language, block) in enumerate(BLOCK.findall(page.read_text())):
        if language == "sh":
            lines = block.replace("\\\n", " ").splitlines()
            yield from (line.replace("build/faultline ", "faultline ")
                        for line in lines if not line.strip().startswith(NOT_RUN))
        elif language.startswith("json") and (scenario := scenario_in(block)):
            (folder / f"block-{number}.json").write_text(scenario)
            yield f"faultline check block-{number}.json"
    yield from re.findall(r"`(faultline \S+ scenarios/[^`]*)`", prose(page))


def failed_commands(page, binary, already_run):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for shipped in ("docs", "examples", "scenarios", "tools"):
            (folder / shipped).symlink_to(ROOT / shipped)
        for command in commands(page, folder):
            words = command.split("  #")[0].split()
            stands_alone = any(word.startswith("scenarios/") for word in words) and "--out" not in words
            if stands_alone and words in already_run:
                continue
            result = subprocess.run(["bash", "-eo", "pipefail", "-c", STAND_INS + command], cwd=folder,
                                    env={**os.environ, "BINARY": binary}, capture_output=True, text=True)
            already_run.append(words)
            if result.returncode != 0:
                yield f"{command}\n  exited with {result.returncode}: {result.stderr}"


def main(binary, *named):
    pages = [Path(name).resolve() for name in named] or [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    already_run = []
    faults = [f"{page.relative_to(ROOT)}: {fault}" for page in pages
              for fault in (*dead_ends(page), *failed_commands(page, os.path.abspath(binary), already_run))]
    print(*faults, f"{len(pages)} pages, {len(already_run)} commands, {len(faults)} faults", sep="\n")
    return 1 if faults or not already_run else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
