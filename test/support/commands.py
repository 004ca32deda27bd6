import csv
import subprocess
import sys

from typer.testing import CliRunner

from cascade_cp_ros.cli.app import app


def cascade_cp(*arguments, exit_code=0):
    """Runs the command in this process. Its own errors come out as exceptions."""
    result = CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.output


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    """Every file under a folder, hidden ones too."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def cascade_cp_without(modules, *arguments, **options):
    """Runs the command as a process that cannot import these modules."""
    script = f"""
import sys

class Absent:
    def find_spec(name, *_):
        if name in {modules}:
            raise ModuleNotFoundError(f"No module named {{name!r}}", name=name)

sys.meta_path.insert(0, Absent)
from cascade_cp_ros.cli.app import main
main()
"""
    result = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout
