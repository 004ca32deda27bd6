"""./run bench [NAME] [--json]"""

import argparse
import importlib
import json
import os
import sys

from rich import box
from rich.console import Console
from rich.table import Table

USUAL = ("cascade", "accuracy", "latency", "commands")
ON_REQUEST = ("shift", "scheduling", "repeat", "scale", "soak", "gpu")


def cell(value):
    return f"{value:.3f}" if isinstance(value, float) else str(value)


def show(results):
    """Lists of rows become tables, and the rest becomes lines."""
    for key, value in results.items():
        if isinstance(value, list):
            table = Table(*value[0], title=key, title_justify="left", box=box.MARKDOWN)
            for row in value:
                table.add_row(*map(cell, row.values()))
            Console(width=170, markup=False).print(table)
        else:
            print(f"{key}: {cell(value)}")


def main():
    parser = argparse.ArgumentParser(prog="./run bench", description=f"With no name, runs {', '.join(USUAL)}.")
    parser.add_argument("name", nargs="?", choices=USUAL + ON_REQUEST)
    parser.add_argument("--json", action="store_true", help="print one JSON object on standard output")
    arguments = parser.parse_args()

    # Libraries print to standard output too, so it is kept aside while they run.
    output = os.dup(1)
    os.dup2(2, 1)
    results = {}
    for name in [arguments.name] if arguments.name else USUAL:
        results |= importlib.import_module(f"suite.{name}").run()
    sys.stdout.flush()
    os.dup2(output, 1)
    print(json.dumps(results)) if arguments.json else show(results)


if __name__ == "__main__":
    from cascade_cp_ros.errors import CascadeError

    try:
        main()
    except CascadeError as error:
        sys.exit(f"error: {error}")
