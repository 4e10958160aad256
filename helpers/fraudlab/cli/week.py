"""label, explain and monitor."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from fraudlab.cli import options
from fraudlab.cli.models import label_changes, opened_model
from fraudlab.files import check_own_files
from fraudlab.wording import count

MOST_CASES = 1_000


@click.command
@click.argument("folder", type=Path, metavar="MODEL")
@click.argument("path", type=Path, metavar="FILE")
@click.option("--id-column", metavar="NAME", help="(default: the one that holds the history's ids)")
@click.option("--label-column", metavar="NAME", help="or none, if every row is fraud")
@click.option("--time-column", metavar="NAME", help="of when each label became known, or none")
@click.option("--only-listed", is_flag=True, help="do not take unlisted payments for legitimate")
@click.option("--skip-unknown", is_flag=True, help="leave out ids that the history lacks")
@options.withdraw_frauds
@options.database
def label(folder: Path, path: Path, database: Path | None, **how: Any) -> None:
    """Record labels from a file of ids, such as chargebacks."""
    from fraudlab.pipeline.labelling import Reading, record_labels
    from fraudlab.pipeline.storage import locked, save_history

    with locked(folder):
        model, live = opened_model(folder, "cpu", database)
        recorded = record_labels(model, path, Reading(**how))
        if changed := not recorded.model.history.rows.equals(model.history.rows):
            save_history(recorded.model.history, folder)
    print(*recorded.notes, *label_changes(recorded.changes, True, how["withdraw_frauds"]), sep="\n")
    if not changed:
        print("The model had these labels already.")
    elif live:
        print("A live server reads them when it next starts. To tell it now, use POST /label.")


@click.command
@click.argument("folder", type=Path, metavar="MODEL")
@click.argument("path", type=Path, metavar="TABLE")
@options.folder_out
@click.option("--top", type=click.IntRange(1, MOST_CASES), default=20, metavar="N")
@options.other_columns
@options.policy
@options.database
@options.force
@options.device
def explain(
    folder: Path,
    path: Path,
    out: Path,
    top: int,
    columns: Path | None,
    database: Path | None,
    force: bool,
    device: str,
    **costs: Any,
) -> None:
    """Write case files for a table's top alerts, with an index page."""
    options.check_outside(out, folder)
    from fraudlab.datasets import read_table
    from fraudlab.explain.alerts import INDEX, check_alerts_folder, save_alerts, top_alerts
    from fraudlab.explain.index import index_merged
    from fraudlab.pipeline.scoring import score_trusted, with_history

    check_alerts_folder(out)
    model, _ = opened_model(folder, device, database)
    merged = with_history(model, read_table(path, columns or model.history.mapping), force)
    index = index_merged(model, merged.table, merged.position)
    alerts = top_alerts(score_trusted(model, index.table, merged, options.policy_of(costs)), top)
    save_alerts(index, alerts, out)
    print(f"Wrote {count(len(alerts), 'case file')}. Open {out / INDEX}.")


@click.command
@click.argument("folder", type=Path, metavar="MODEL")
@click.argument("path", type=Path, metavar="[TABLE]", required=False)
@options.folder_out
@options.other_columns
@options.policy
@options.database
@options.force
@options.device
def monitor(
    folder: Path,
    path: Path | None,
    out: Path,
    columns: Path | None,
    database: Path | None,
    force: bool,
    device: str,
    **costs: Any,
) -> None:
    """Report drift, precision and the best review policy, since training."""
    options.check_outside(out, folder)
    from fraudlab import monitoring
    from fraudlab.datasets import read_table
    from fraudlab.monitoring.report import MARKS
    from fraudlab.pipeline.scoring import with_history

    page, figures_path = check_own_files(out, MARKS, "report")
    model, _ = opened_model(folder, device, database)
    if path:
        table = read_table(path, columns or model.history.mapping)
        model = replace(model, history=with_history(model, table, force).table)
    figures = monitoring.monitor(model, options.policy_of(costs))
    monitoring.save_monitoring(figures, out)
    print(*monitoring.summary(figures), f"Wrote {page} and {figures_path.name}.", sep="\n")
