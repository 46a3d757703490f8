"""Runs the README's `sh` and `python` blocks in order, in a folder that holds a short talk.mp4.

- A shell line that ends in "# needs a GPU" is left out, as is a Python block whose first line does.
- A command that .ci/run runs, or .ci/run itself, is left out.
- `pip` runs in the checkout, with --dry-run. scripts/check-install makes real installs.
- Blocks of output have no language, or one of OUTPUT.
"""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from support.escalating import write_film

ROOT = Path(__file__).parents[1]
OUTPUT = ("", "text", "json", "csv")
GPU = "# needs a GPU"

BLOCKS = {
    f"line {token.map[0] + 1}": token
    for token in MarkdownIt().parse((ROOT / "README.md").read_text("utf-8"))
    if token.type == "fence" and token.info not in OUTPUT
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_film(tmp_path_factory.mktemp("readme") / "talk.mp4").parent


def shell_script(block):
    in_ci = {".ci/run", *re.findall(r"scripts/[\w-]+", (ROOT / ".ci" / "run").read_text())}
    lines = block.replace("\\\n", " ").splitlines()
    kept = [line for line in lines if not line.endswith(GPU) and line.partition("#")[0].strip() not in in_ci]
    if not kept:
        pytest.skip(".ci/run runs these commands, or they need a GPU")
    return "\n".join([f'pip() {{ (cd {shlex.quote(str(ROOT))} && python -m pip "$@" --dry-run); }}', *kept])


@pytest.mark.parametrize("block", BLOCKS.values(), ids=BLOCKS)
def test_the_block_runs(block, folder, request):
    assert block.info in ("sh", "python"), "write it as sh or python, so that it is run"
    if "affect seek" in block.content:
        request.getfixturevalue("seek_models")
    if block.info == "sh":
        command = ["bash", "-euxo", "pipefail", "-c", shell_script(block.content)]
    elif block.content.partition("\n")[0].endswith(GPU):
        pytest.skip("needs a GPU")
    else:
        command = [sys.executable, "-c", block.content]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    with (folder / "printed").open("w") as printed:
        streams = {"stdin": subprocess.DEVNULL, "stdout": printed, "stderr": printed}
        process = subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True, **streams)
        try:
            status = process.wait(timeout=600)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # the block may have left a server running
    text = (folder / "printed").read_text()
    assert status == 0, text
    assert "does not provide the extra" not in text
