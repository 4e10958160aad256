"""python -m benchmarks NAME [--option VALUE ...]. The last line is JSON, headed by `value`."""

import argparse
import inspect
import json
import sys
from importlib import import_module
from pathlib import Path

# So that a bare source tree is enough, on a GPU host that cannot install the package.
sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("helpers", "notebooks/support")]

# A benchmark is a module with a `run`. Reading the text spares --help every import.
NAMES = sorted(
    path.stem
    for path in Path(__file__).parent.glob("*.py")
    if "\ndef run(" in path.read_text(encoding="utf-8")
)


def main() -> None:
    from fraudlab.errors import FraudlabError

    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("name", choices=NAMES)
    run = import_module(f"benchmarks.{parser.parse_args(sys.argv[1:2]).name}").run
    for name, parameter in inspect.signature(run).parameters.items():
        default = parameter.default
        parser.add_argument(
            f"--{name.replace('_', '-')}",
            type=type(default),
            default=default,
            help=f"default: {default}",
        )
    options = vars(parser.parse_args())
    name = options.pop("name")
    try:
        print(json.dumps({"benchmark": name, **run(**options)}))
    except FraudlabError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
