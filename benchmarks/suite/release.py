"""Release 0.1.0, built from this repository's history, to be timed beside today's code."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from cascade_cp_ros.progress import report

COMMIT = "a846897"
ROOT = Path(__file__).resolve().parents[2]
WORKSPACE = ROOT / ".ws" / "release-0.1.0"
PREFIX = WORKSPACE / "install" / "cascade_cp_ros"


def command(program, *arguments):
    """Give the command line that runs one of its programs, such as `bin/cascade-cp`."""
    overlay = ["bash", "-c", 'source "$0" && exec "$@"', WORKSPACE / "install" / "local_setup.bash"]
    return [str(word) for word in (*overlay, sys.executable, PREFIX / program, *arguments)]


@cache
def available():
    """Build it and its default model, unless that was done before. Its first use downloads DINOv2."""
    if not (WORKSPACE / "built").exists():
        source = subprocess.run(["git", "-C", ROOT, "archive", COMMIT], capture_output=True)
        if source.returncode:
            report(f"Skipping 0.1.0: this clone lacks commit {COMMIT}")
            return False
        shutil.rmtree(WORKSPACE, ignore_errors=True)
        (WORKSPACE / "src").mkdir(parents=True)
        subprocess.run(["tar", "-xC", WORKSPACE / "src"], input=source.stdout, check=True)
        build = ["build", "--paths", "src", "--allow-overriding", "cascade_cp_ros", "--cmake-args"]
        options = [f"-DPython3_EXECUTABLE={sys.executable}", "-DCMAKE_BUILD_TYPE=Release"]
        subprocess.run([sys.executable, shutil.which("colcon"), *build, *options], cwd=WORKSPACE, check=True)
        (WORKSPACE / "built").touch()
    subprocess.run(command("bin/cascade-cp", "inspect"), check=True, env=os.environ | {"PYTHONSAFEPATH": "1"})
    return True
