import csv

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
