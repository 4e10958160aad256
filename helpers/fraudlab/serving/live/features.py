"""One payment's row and history features, by the definitions that training used."""

import numpy as np

from fraudlab.datasets import Table
from fraudlab.features import definitions as define
from fraudlab.features import history
from fraudlab.features.time_index import Columns
from fraudlab.serving.live.events import Event, clock_of, microseconds
from fraudlab.serving.live.time_index import LiveIndex


class LiveHistory:
    """`index` holds the payments and, where labels have times of their own, `reports` those."""

    def __init__(self, table: Table, windows: dict[str, float]) -> None:
        self.mapping = mapping = table.mapping
        self.plan = history.plan_of(mapping, windows)
        self.found = self.plan.cursors()
        groups = [history.ALL, *history.category_groups(mapping), *history.history_groups(mapping)]
        names = [group.columns(mapping, windows) for group in groups]
        self.names = [name for each in names[1:] for name in each]
        # The arrays are written anew for each payment, so one thread at a time may use them.
        self.out = np.empty((sum(map(len, names)), 1), np.float32)
        outs = np.split(self.out, np.cumsum([len(each) for each in names]))
        self.groups = list(zip(groups, outs, strict=False))
        self.payment = define.Payments(np.zeros(1), np.zeros(1, np.float32), np.zeros(0), *outs[0])
        widths: dict[Columns, int] = {}
        for group in groups:
            widths[group.key] = max(widths.get(group.key, 0), group.width(mapping))
        self.index = LiveIndex(table, history.table_facts(table), widths)
        self.reports: LiveIndex | None = None
        if table.has_label_times or mapping.label_time is not None:
            rows = table.rows[table.reports["row"]].with_columns(table.reports.drop("row"))
            widths = {group.key: define.OF_REPORTS for group in groups if group.what != define.PAIR}
            self.reports = LiveIndex(table.with_rows(rows), history.report_facts(table), widths)
        self.describe(table.rows.row(0, named=True))  # so that no payment waits for Numba

    def describe(self, payment: Event) -> dict[str, float]:
        def own(name: str) -> float:
            if name == "time" and self.mapping.has_timestamps:
                return microseconds(payment["time"])
            return np.nan if payment[name] is None else payment[name]

        features = dict(history.own_columns(self.mapping, own))
        self.payment.time[0] = clock_of(payment["time"])
        self.payment.size[0] = define.size_of(features.get("amount", np.nan))
        asked = tuple(self.payment), tuple(self.plan), self.found
        keys = self.index.own(payment)
        for (what, _, key, of), out in self.groups:
            entries = news = keys[key] if key == of else self.index.of(payment, key, of)
            if self.reports and what != define.PAIR:
                news = self.reports.of(payment, key, of)
            if entries and news:
                held = entries.lines, len(entries.rows), news.lines, len(news.rows)
                define.describe(what, *held, *asked, out)
            else:  # a missing card or merchant knows nothing
                out[:] = np.nan
        values = self.out[-len(self.names) :, 0].tolist()
        return features | dict(zip(self.names, values, strict=True))
