"""What several commands declare alike."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from fraudlab.files import find_mapping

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


table_out = click.option("--out", type=Path, required=True, metavar="FILE", help=".csv or .parquet")
seed = click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, metavar="S")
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
