"""What ties suspects to known ids and to each other: the evidence for each, and their rings."""

import networkx as nx
import numpy as np
import polars as pl

from fraudlab.cases.contacts import ContactGraph, Role
from fraudlab.cases.nearness import WINDOWS, company
from fraudlab.wording import count, duration

LEAST_STRENGTH = 0.25  # more than two members give who meet a busy partner together by chance
MOST_LINKS = 5  # of one suspect
RESOLUTION = 0.8  # at Louvain's usual 1, a ring that stands alone is cut into pieces


def member_contacts(roles: list[Role], members: np.ndarray) -> pl.DataFrame:
    """The members' contacts, strongest first.

    A contact is strong if it is with another member, or if few but members met that partner then.
    """
    is_member = pl.lit(pl.Series(members)).gather
    # The widest window counts whole, as a ring may share a device without using it together.
    strength = pl.max_horizontal(is_member("partner"), pl.mean_horizontal(*WINDOWS), "at any time")
    contacts = pl.concat(
        company(role, members)
        .filter(is_member("node"))
        .select("node", "partner", "first", strength=strength)
        for role in roles
    )
    return contacts.sort("strength", descending=True, maintain_order=True)


def evidence(graph: ContactGraph, contacts: pl.DataFrame, known: np.ndarray) -> pl.DataFrame:
    """A sentence on each suspect `node`: the known ids that it dealt with, or met a partner of."""
    is_known = pl.lit(pl.Series(known))
    in_time = contacts.with_row_index("order").sort("first", maintain_order=True)
    theirs = in_time.filter(is_known.gather("node")).select("partner", other="node", then="first")
    own = in_time.filter(~is_known.gather("node")).join_asof(
        theirs,
        left_on="first",
        right_on="then",
        by="partner",
        strategy="nearest",
        check_sortedness=False,
    )
    own = own.sort("order").unique(["node", "partner"], keep="first", maintain_order=True)

    def name(node: int) -> str:
        return " ".join(graph.nodes.row(node))

    sentences = {}
    for (node,), rows in own.group_by("node"):
        direct = rows.filter(is_known.gather("partner"))
        shared = rows.filter(pl.col("other").is_not_null() & ~is_known.gather("partner"))
        parts = []
        if len(direct):
            more = f" and {count(len(direct) - 1, 'other known id')}" * (len(direct) > 1)
            parts.append(f"Dealt with known {name(direct['partner'][0])}{more}.")
        if len(shared):
            best = shared.row(0, named=True)
            gap = duration(abs(best["first"] - best["then"]), graph.mapping.has_timestamps)
            order = "earlier" if best["then"] < best["first"] else "later"
            parts.append(
                f"Shares {len(shared):,} of {count(len(rows), 'partner')} with known ids. It met "
                f"{name(best['partner'])}, as known {name(best['other'])} did {gap} {order}."
            )
        sentences[node] = " ".join(parts) or "Has no link to a known id."
    return pl.DataFrame(
        list(sentences.items()), {"node": pl.Int32, "evidence": pl.String}, orient="row"
    )


def find_rings(contacts: pl.DataFrame, known: np.ndarray, scores: dict[int, float]) -> nx.Graph:
    """The suspects in `scores`, and the known ids and shared partners that they are tied to.

    Each node has a `ring`, from 1 for the largest sum of scores, and no edge leaves its ring.
    """
    ties, is_known = (
        contacts.filter(pl.col("strength") >= LEAST_STRENGTH),
        pl.lit(pl.Series(known)).gather("node"),
    )
    own = ties.filter(~is_known).group_by("node", maintain_order=True).head(MOST_LINKS)
    theirs = ties.filter(is_known).join(own, "partner", "semi", maintain_order="left")
    graph = nx.Graph()
    for node, partner, strength in pl.concat([own, theirs])["node", "partner", "strength"].rows():
        graph.add_edge(node, partner, weight=strength)

    def without_loose_ends(nodes: set[int]) -> nx.Graph:
        degrees = graph.subgraph(nodes).degree
        return graph.subgraph(n for n, edges in degrees if edges > 1 or known[n] or n in scores)

    groups = [
        without_loose_ends(nodes)
        for nodes in nx.community.louvain_communities(graph, resolution=RESOLUTION, seed=0)
    ]
    merit = [(sum(scores.get(node, 0) for node in group), group) for group in groups]
    rings = nx.Graph()
    found = [pair for pair in merit if pair[0] and pair[1].number_of_edges()]
    for number, (_, group) in enumerate(sorted(found, key=lambda pair: -pair[0]), 1):
        rings.add_nodes_from(sorted(group), ring=number)
        rings.add_edges_from(group.edges(data=True))
    return rings
