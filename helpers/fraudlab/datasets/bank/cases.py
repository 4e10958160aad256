"""The bank's investigation graph and its cases, in the contest's proportions.

A case is a group of customers who run one scheme. For each such group there is an honest one
that moves money in the same shape, and whose members may be in a case for another reason.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fraudlab.datasets.bank import community, names
from fraudlab.datasets.bank.community import Community, amounts
from fraudlab.datasets.investigation import KINDS, Investigation, tidy_members
from fraudlab.errors import FraudlabError

CONTEST_NODES, CONTEST_EDGES, CONTEST_CASES = 319_376, 921_876, 4_000
LAPTOP_NODES, FEWEST_NODES, MOST_NODES = 40_000, 2_000, 5_000_000
# Their honest twins: a club paying its treasurer, friends settling up, and a supply chain.
MULES, IDENTITIES, SHELLS = range(3)
SCHEME_SHARES = (0.45, 0.25, 0.3)
UNSEEN = 0.15  # of a group's transfers, which go in cash or through another bank
OVERLOOKED = 0.07  # of a scheme's nodes, which its investigator never finds
# Some source systems scramble names for privacy, whoever they belong to.
SCRAMBLED = {"customer": 0.1, "derived entity": 0.6, "external entity": 0.5}
ALERT_ODDS = (1.0, 1.5, 0.1, 0.4, 0.4)  # by kind: monitoring mostly watches the bank's own


@dataclass(frozen=True)
class Seats:
    """One entry per member of a group. A group's seats are consecutive, and its leader's first."""

    group: np.ndarray
    scheme: np.ndarray
    customer: np.ndarray
    account: np.ndarray
    leader: np.ndarray  # the leader's seat
    last: np.ndarray  # the group's last seat


def simulate_cases(nodes: int = LAPTOP_NODES, seed: int = 0) -> Investigation:
    """Exactly `nodes` nodes. `CONTEST_NODES` gives the contest's count of edges and cases too."""
    if not FEWEST_NODES <= nodes <= MOST_NODES:
        raise FraudlabError(
            f"The graph can have {FEWEST_NODES:,} to {MOST_NODES:,} nodes, not {nodes:,}."
        )
    if seed < 0:
        raise FraudlabError(f"The seed must be 0 or more, not {seed}.")
    rng = np.random.default_rng([seed, *b"cases"])
    world = community.build_community(nodes, rng)
    cases, edges = (round(nodes * each / CONTEST_NODES) for each in (CONTEST_CASES, CONTEST_EDGES))

    crooked, honest = _form_groups(world, cases), _form_groups(world, cases)
    fronts = _set_up_fronts(world, crooked)
    aliases = _use_aliases(world, crooked)
    money = _move_money(world, crooked, amounts(0.15, 0.45, 0.4))
    _move_money(world, honest, amounts(0.4, 0.4, 0.2))
    _defraud_victims(world, crooked)
    community.add_papers(world, np.setdiff1d(world.all("derived entity"), aliases["node"]))
    community.match_names(world)
    while (missing := edges - world.edges().height) > 0:  # repeats of a transfer are one edge
        community.add_everyday_transfers(world, missing)
    members = _investigate(world, pl.concat([fronts, aliases, money]))

    # Shuffled, so that neither a node's number nor an edge's place says how it was made.
    order = rng.permutation(nodes)
    number = pl.Series(np.argsort(order))
    described = _describe(world)[order].select(
        pl.format("N{}", pl.int_range(pl.len())).alias("id"), pl.all()
    )
    links = world.edges()
    links = links.with_columns(source=number[links["source"]], target=number[links["target"]])
    members = members.with_columns(pl.col("case").cast(pl.String), node=number[members["node"]])
    return Investigation(described, links.sort(pl.all()), tidy_members(members))


def _form_groups(world: Community, count: int) -> Seats:
    """People recruit those who live near them. A large group may share some with the next."""
    rng, customers = world.rng, len(world.home)
    size = 1 + rng.geometric(0.265, count)
    group = np.repeat(np.arange(count), size)
    leader = (np.cumsum(size) - size)[group]
    queue = np.argsort(np.arange(customers) + rng.normal(0, community.TOWN / 8, customers))
    customer = queue[(group * customers // count + np.arange(len(group)) - leader) % customers]
    scheme = rng.choice(3, count, p=SCHEME_SHARES)[group]
    last = leader + size[group] - 1
    return Seats(group, scheme, customer, world.account_of(customer), leader, last)


def _involved(case: np.ndarray, node: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame({"case": case, "node": node})


def _set_up_fronts(world: Community, seats: Seats) -> pl.DataFrame:
    """A mule keeps an ordinary life. An invented person or a shell company has little else."""
    who, leader = seats.customer, seats.customer[seats.leader]
    invented, shell = seats.scheme == IDENTITIES, seats.scheme == SHELLS
    front = invented | shell
    world.activity[who[front]] *= 0.3
    world.organisation[who] = shell
    for column, reused in ((world.surname, 0.6), (world.given, 0.4)):
        lazy = invented & world.chance(reused, who)
        column[who[lazy]] = column[leader[lazy]]
    drop = world.rng.choice(world.all("address"), len(who))[seats.leader]
    at_drop = front & world.chance(np.where(invented, 0.65, 0.3), who)
    at_agent = shell & ~at_drop & world.chance(0.7, who)
    world.home[who[at_drop]] = drop[at_drop]
    world.home[who[at_agent]] = world.hub_addresses(len(who))[seats.leader][at_agent]
    spare = front & world.chance(0.5, who)  # a second account, held in reserve
    return pl.concat(
        [
            _involved(seats.group, who),
            _involved(seats.group[at_drop], drop[at_drop]),
            _involved(seats.group[spare], world.account_of(who[spare])),
        ]
    )


def _use_aliases(world: Community, seats: Seats) -> pl.DataFrame:
    """Members turn up in the bank's documents, as directors, signatories and payees."""
    at = np.flatnonzero(world.chance(np.where(seats.scheme == MULES, 0.25, 0.55), seats.group))
    alias = world.rng.choice(world.all("derived entity"), len(at), replace=False)
    community.name_after(world, alias, seats.customer[at])
    addressed, paid = world.chance(0.5, at), world.chance(0.4, at)
    residents, leaders = seats.customer[at[addressed]], seats.leader[at[paid]]
    world.link(alias[addressed], world.home[residents], "has address")
    world.link(seats.account[leaders], alias[paid], amounts(0.2, 0.5, 0.3))
    return _involved(seats.group[at], alias)


def _move_money(world: Community, seats: Seats, odds: community.Odds) -> pl.DataFrame:
    """In to the leader, among the members, or along a chain; and then out of the bank."""
    rng, seat, outside = world.rng, np.arange(len(seats.group)), world.all("external entity")
    chain = seats.scheme == SHELLS
    payee = np.select(
        [seats.scheme == MULES, chain],
        [seats.leader, np.maximum(seat - 1, seats.leader)],
        rng.integers(seats.leader, seats.last + 1),
    )
    via = rng.choice(outside, len(seat))
    detour = chain & (payee != seat) & world.chance(0.3, seat)
    leaves = (seat == seats.leader) | world.chance(np.where(chain, 0.1, 0.35), seat)
    exchange = world.chance(0.25, seat)  # used by everybody, so in nobody's case
    way_out = np.where(exchange, world.popular(outside[:20], len(seat)), via[seats.leader])
    legs = (
        (seats.account, np.where(detour, via, seats.account[payee])),
        (via[detour], seats.account[payee[detour]]),
        (seats.account[leaves], way_out[leaves]),
    )
    source, target = (np.concatenate(ends) for ends in zip(*legs, strict=True))
    seen = ~world.chance(UNSEEN, source)
    world.link(source[seen], target[seen], odds)
    return pl.concat(
        [
            _involved(seats.group, seats.account),
            _involved(seats.group[detour], via[detour]),
            _involved(seats.group[leaves & ~exchange], way_out[leaves & ~exchange]),
        ]
    )


def _defraud_victims(world: Community, seats: Seats) -> None:
    """Victims pay the mules. They are one hop from a case, and no part of it."""
    mules = seats.account[seats.scheme == MULES]
    paid = np.repeat(mules, world.rng.poisson(1.2, len(mules)))
    payers = np.append(world.all("account"), world.all("external entity"))
    world.link(world.rng.choice(payers, len(paid)), paid, amounts(0.25, 0.55, 0.2))


def _investigate(world: Community, involved: pl.DataFrame) -> pl.DataFrame:
    """Alerts on a few nodes open a case, and its investigator finds most of the others."""
    rng, rows = world.rng, involved.unique(maintain_order=True)
    case, node = rows.to_numpy().T
    wait = rng.exponential(1 / np.array(ALERT_ODDS)[world.kind[node]])
    alerts = pl.Series(1 + rng.poisson(1.85, case.max() + 1)[case])
    place, size = pl.col("wait").rank("ordinal").over("case"), pl.len().over("case")
    rows = rows.with_columns(wait=wait).with_columns(
        core=place <= pl.min_horizontal(alerts, size // 2), last=place == size
    )
    found = pl.Series(~world.chance(OVERLOOKED, node))
    return rows.filter(pl.col("core") | pl.col("last") | found).select("case", "node", "core")


def _describe(world: Community) -> pl.DataFrame:
    rng, count = world.rng, len(world.kind)
    kind = pl.Series(KINDS, dtype=pl.Enum(KINDS)).gather(world.kind)
    scrambled = world.chance(np.array([SCRAMBLED.get(k, 0) for k in KINDS])[world.kind], world.kind)
    given, surname = pl.Series(world.given), pl.Series(world.surname)
    trade = names.company_names(rng, count).str.replace(r"^\S+", "")
    party = (surname + trade).zip_with(pl.Series(world.organisation), given + " " + surname)
    party = names.gibberish(rng, count).zip_with(pl.Series(scrambled), party)
    street = (
        pl.Series(rng.integers(1, 200, count)).cast(pl.String) + " " + names.streets(rng, count)
    )
    # An account's revenue follows its transfers, and a customer's income is what they declared.
    ends = world.edges().filter(pl.col("relation").cast(pl.String).str.ends_with("transfer"))
    value = 5.0 ** ends["relation"].to_physical().to_numpy()
    turnover = sum(np.bincount(ends[end], value, count) for end in ("source", "target"))
    revenue = pl.Series((turnover + 1) * rng.lognormal(0, 1, count))
    income = pl.Series(rng.integers(0, 3, count) / 2)
    fifth = ((pl.col("revenue").rank("ordinal") - 1) * 5 // pl.len()).over("kind") / 4
    is_party, kinds = pl.col("kind").is_in(list(SCRAMBLED)), pl.col("kind")
    return pl.DataFrame({"kind": kind, "revenue": revenue}).select(
        "kind",
        name=pl.when(is_party).then(party).when(kinds == "address").then(street),
        organisation=pl.when(is_party).then(pl.Series(world.organisation)),
        size=pl.when(kinds == "account").then(fifth).when(kinds == "customer").then(income),
    )
