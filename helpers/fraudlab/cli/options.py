"""What several commands declare alike."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fraudlab.errors import FraudlabError
from fraudlab.files import find_mapping

if TYPE_CHECKING:
    from fraudlab.pipeline.policy import Policy

COUNT = click.IntRange(1, 2**20)


class Commands(click.Group):
    """click would sort the commands by name, and cut each description short."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, each.help or "") for name, each in self.commands.items()])


def columns(
    about: str = "the mapping, or ibm_laundering for that layout; TabFormer needs none",
) -> Callable[[Any], Any]:
    return click.option("--columns", type=find_mapping, metavar="FILE", help=about)


def policy(command: Any) -> Any:
    for name, kind, metavar, about in (
        ("--miss-cost", float, "COST", "of a missed fraud, beside its amount"),
        ("--review-cost", float, "COST", "review only where the expected loss is larger"),
        ("--capacity", COUNT, "N", "review only the N largest expected losses of each day"),
    ):
        command = click.option(name, type=kind, metavar=metavar, help=about)(command)
    return command


def policy_of(costs: dict[str, Any]) -> Policy | None:
    from fraudlab.pipeline.policy import Policy

    given = {name: value for name, value in costs.items() if value is not None}
    return Policy(**given) if given else None


def check_outside(out: Path, model: Path) -> None:
    if out.resolve().is_relative_to(model.resolve()):
        raise FraudlabError(f"{out} is in the model's folder: give --out another path.")


other_columns = columns("a mapping, if this file is spelt differently from the training table")
database = click.option(
    "--database", type=Path, metavar="FILE", help="the live server's (default: MODEL.db)"
)
withdraw_frauds = click.option(
    "--withdraw-frauds", is_flag=True, help="let a 0 in the file replace a fraud in the history"
)
folder_out = click.option("--out", type=Path, required=True, metavar="DIR")
table_out = click.option("--out", type=Path, required=True, metavar="FILE", help=".csv or .parquet")
seed = click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, metavar="S")
scheduler = click.option("--scheduler", metavar="ADDRESS", help="do the work on this Dask cluster")
device = click.option("--device", default="auto", help="auto, cpu or cuda")
force = click.option(
    "--force", is_flag=True, help="take a table that does not continue the history"
)
initial_share = click.option(
    "--initial-share",
    default=0.25,
    metavar="SHARE",
    help="the earliest share of rows, which trains the R-GCN",
)
