"""The account graph and its features, against their definitions worked out one event at a time."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fraudlab.errors import FraudlabError
from fraudlab.features import signals
from fraudlab.features.accounts import AccountHistory
from fraudlab.features.neighbourhood_aggregates import neighbourhood_aggregates
from fraudlab.graphs.accounts import DAY, EDGE_LIFE, LINKS, RELATIONS, REVERSE

START = datetime(2024, 1, 1)
RISK = signals.NODE.index("risk")


def random_events(seed=0, count=150, days=200):
    """Times fall on half days, so ties and the exact ends of windows are common."""
    rng = np.random.default_rng(seed)
    kind = rng.choice(["payment", "login", "transfer"], count, p=[0.7, 0.15, 0.15])
    paid, account = kind == "payment", rng.integers(0, 4, count)
    online = paid & (rng.random(count) < 0.5)

    def where(present, values):
        return pl.select(pl.when(pl.Series(present)).then(pl.Series(values))).to_series()

    def names(present, choices):
        return where(present, rng.integers(0, choices, count).astype(str))

    halves = np.sort(rng.integers(0, 2 * days, count))
    return pl.DataFrame(
        {
            "time": [START + timedelta(hours=12 * int(half)) for half in halves],
            "account": account.astype(str),
            "merchant": names(paid, 5),
            "device": names(online | (kind == "login"), 3),
            "ip": names(online | (kind == "login"), 3),
            "receiver": where(kind == "transfer", ((account + 1 + halves % 3) % 4).astype(str)),
            "amount": where(kind != "login", rng.normal(50, 40, count)),
            **{name: names(paid, 3) for name in signals.ATTRIBUTES},
            "online": where(paid, online),
            **{name: where(paid, rng.random(count) < 0.2) for name in ("swiped", "error")},
            "label": where(paid & (rng.random(count) < 0.9), (rng.random(count) < 0.3) * 1),
        }
    )


def as_rows(events):
    return events.with_row_index("n").with_columns(pl.col("time").dt.epoch("s")).to_dicts()


def within(rows, moment, window, **equal):
    live = (row for row in rows if moment - window <= row["time"] < moment)
    return [row for row in live if all(row[name] == value for name, value in equal.items())]


def known_labels(rows, moment, delay):
    labels = [r["label"] for r in rows if r["label"] is not None and r["time"] <= moment - delay]
    return [sum(labels), len(labels)]


def since(rows, moment):
    return moment - max((row["time"] for row in rows), default=-np.inf)


def expected_edge(rows, row, column, moment, delay):
    time, payments = row["time"], [each for each in rows if each["merchant"]]
    own = within(payments, time, np.inf, account=row["account"])
    habit = [each["amount"] for each in within(own, time, EDGE_LIFE)]
    attributes = [
        [len(within(own, time, span, **{name: row[name]})) for span in (signals.MEMORY, DAY)]
        + known_labels(within(payments, time, signals.MEMORY, **{name: row[name]}), time, delay)
        if row[name]
        else [-1] * 4
        for name in signals.ATTRIBUTES
    ]
    far = within(rows, time, np.inf, **{column: row[column]})
    event = (
        np.nan if row["amount"] is None else row["amount"],
        signals.size_of(np.array(habit)).sum(),
        len(habit),
        since(own, time),
        [bool(row[name]) for name in signals.FLAGS],
        attributes,
    )
    pair = (
        *(len(within(far, time, span, account=row["account"])) for span in (signals.MEMORY, DAY)),
        since([each for each in far if each["account"] != row["account"]], time),
        len(within(far, time, EDGE_LIFE)),
    )
    return np.hstack(
        [
            signals.event_features(*(np.array([fact]) for fact in event)),
            signals.pair_features(*(np.array([fact]) for fact in pair)),
            signals.moment_features(
                np.array([moment - time]), np.array([row["label"] == 1]), delay
            ),
        ]
    )[0]


def expected_node(rows, kind, name, moment, delay):
    own = [r for r in rows if r[kind] == name and (kind != "account" or r["merchant"])]
    counts = [len(within(own, moment, window)) for window in signals.WINDOWS]
    counts += known_labels(within(own, moment, EDGE_LIFE), moment, delay)
    return signals.node_features(np.array([counts]))[0]


def expected_inbox(rows, kind, name, moment, fanout, payer):
    """The (relation, event) of each edge into a node."""
    for relation, (source_kind, _, target_kind) in enumerate(RELATIONS):
        ends = "account", LINKS[relation % REVERSE]
        source, target = ends if relation < REVERSE else ends[::-1]
        edges = [r for r in within(rows, moment, EDGE_LIFE, **{target: name}) if r[source]]
        latest = {row[source]: row["n"] for row in edges[-fanout:] if target_kind == kind}
        if source_kind == "account":
            latest.pop(payer, None)
        yield from ((relation, event) for event in latest.values())


@given(st.integers(0, 1000), st.sampled_from([0, 7 * DAY]), st.sampled_from([60, 400]))
def test_a_tree_is_what_the_definitions_say(seed, delay, days):
    events, fanouts = random_events(seed, days=days), (4, 2)
    history, rows = AccountHistory.of(events, delay), as_rows(events)
    chosen = history.payments[[0, -30, -1]]
    trees = history.neighbourhoods(chosen, fanouts)
    roots, hops = [0, 1, 2, *trees.root.tolist()], [0, 0, 0, *trees.hop.tolist()]
    for place, (root, hop) in enumerate(zip(roots, hops, strict=True)):
        payment = rows[chosen[root]]
        moment, (kind, name) = payment["time"], history.graph.nodes.row(trees.node[place].item())
        assert trees.x[place].tolist() == expected_node(rows, kind, name, moment, delay).tolist()
        into = trees.parent == place
        found = zip(trees.edge_type[into].tolist(), trees.event[into].tolist(), strict=True)
        wanted = []
        if hop < len(fanouts):
            wanted += expected_inbox(rows, kind, name, moment, fanouts[hop], payment["account"])
        if hop == 0:
            wanted += [(n + REVERSE, payment["n"]) for n in range(3) if payment[LINKS[n]]]
            own = expected_edge(rows, payment, "merchant", moment, delay)[: len(signals.EVENT)]
            assert trees.payment[place].tolist() == own.tolist()
        else:
            edge = place - len(trees)
            row, column = rows[trees.event[edge]], LINKS[trees.edge_type[edge] % REVERSE]
            assert name == row[column if trees.edge_type[edge] >= REVERSE else "account"]
            expected = expected_edge(rows, row, column, moment, delay)
            assert trees.edge_attr[edge].tolist() == expected.tolist()
        assert sorted(found) == sorted(wanted)


def inputs_of(events, payment):
    return {
        k: v.tolist() for k, v in AccountHistory.of(events).neighbourhoods(payment).inputs.items()
    }


@given(st.integers(0, 1000))
def test_later_events_and_young_labels_change_nothing(seed):
    events = random_events(seed, days=60)
    payment = AccountHistory.of(events).payments[60]
    young = pl.col("time") > events["time"][int(payment)] - timedelta(7)
    flipped = pl.when(young).then(1 - pl.col("label")).otherwise("label")
    then = events.head(payment + 1).with_columns(label=flipped)
    assert inputs_of(then, payment) == inputs_of(events, payment)


def two_accounts_on_one_device(apart):
    template = random_events().filter(pl.col("online")).head(1)
    return pl.concat(
        template.with_columns(time=pl.lit(time), account=pl.lit(name), label=pl.lit(label))
        for time, name, label in ((START, "victim", 1), (START + apart, "next", 0))
    )


@pytest.mark.parametrize(
    ("apart", "risk"),
    [(timedelta(7, -1), 0), (timedelta(7), 0.5), (timedelta(30), 0.5), (timedelta(30, 1), 0)],
)
def test_device_risk_begins_when_the_label_is_known_and_ends_with_the_edge(apart, risk):
    trees = AccountHistory.of(two_accounts_on_one_device(apart)).neighbourhoods(1)
    device = trees.edge_index[0][trees.edge_type == REVERSE + LINKS.index("device")]
    assert trees.x[device, RISK].tolist() == [risk]
    assert neighbourhood_aggregates(trees)["own_device.risk"].item() == risk
    assert trees.edge_attr[:, signals.EDGE.index("known_fraud")].any() == bool(risk)


def test_aggregates_summarise_each_branch():
    history = AccountHistory.of(random_events(days=60))
    trees = history.neighbourhoods(history.payments[-20:])
    columns = neighbourhood_aggregates(trees)
    assert columns.select(r"^.*\.edges$").fill_nan(0).to_numpy().sum() == (
        (trees.edge_attr[:, signals.EDGE.index("own")] == 0).sum()
    )
    earlier = (trees.root == 5) & (trees.hop == 1) & (trees.edge_type == REVERSE)
    earlier &= trees.event != history.payments[-15]
    risk = trees.x[len(trees) :][earlier, RISK]
    weight = trees.edge_attr[earlier, signals.EDGE.index("weight")]
    assert columns["paid_by.near.risk_max"][5] == risk.max() > 0
    assert columns["paid_by.near.risk_mean"][5] == pytest.approx(risk @ weight / weight.sum())


def test_removing_a_relation_removes_what_hung_from_it():
    events = random_events(days=60)
    history, never = (
        AccountHistory.of(each)
        for each in (events, events.with_columns(device=pl.lit(None, pl.String)))
    )
    pruned = history.neighbourhoods(history.payments).without([1, 5])
    for name, tensor in never.neighbourhoods(history.payments).inputs.items():
        assert torch.equal(pruned.inputs[name], tensor)


@pytest.mark.parametrize(
    ("spoil", "advice"),
    [
        (lambda events: events.drop("ip"), "no column 'ip'"),
        (lambda events: events.reverse(), "sort the events"),
        (lambda events: events.clear(), "must hold timestamps"),
        (lambda events: events.with_columns(pl.col("time").cast(pl.String)), "parse it first"),
        (lambda events: events.with_columns(account=None), "no account"),
        (lambda events: events.with_columns(merchant=None), "no payment"),
        (lambda events: events.with_columns(label=2), "label"),
        (lambda events: events.with_columns(amount=pl.lit("$3")), "amount"),
    ],
)
def test_bad_events_are_refused(spoil, advice):
    with pytest.raises(FraudlabError, match=advice):
        AccountHistory.of(spoil(random_events()))


def test_only_payments_are_scored():
    events = random_events()
    for wrong in (events["merchant"].is_null().arg_true()[0], -1, len(events)):
        with pytest.raises(FraudlabError, match=f"Event {wrong} is not a payment"):
            AccountHistory.of(events).neighbourhoods(wrong)


def test_a_receiver_stored_as_a_float_is_the_same_account():
    events = random_events()
    as_pandas_has_it = events.cast({"account": pl.Int64, "receiver": pl.Float64})
    found, wanted = (AccountHistory.of(each).graph for each in (as_pandas_has_it, events))
    assert found.nodes.equals(wanted.nodes)
    assert (found.other == wanted.other).all()
