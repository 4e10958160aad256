"""Checks for lesson 00."""

from fraudlab.course.checking import Exercise

Pairs = list[tuple[str, str]]
FEW = [("A", "cafe"), ("A", "cafe"), ("B", "cafe"), ("C", "garage")]
MORE = [*FEW, ("C", "cafe"), ("D", "cafe"), ("A", "garage"), ("E", "florist")]


def _payers(pairs: Pairs, merchant: str) -> list[str]:
    return [card for card, paid in pairs if paid == merchant]


def _suspects_among(pairs: Pairs, merchant: str, suspects: list[str]) -> int:
    return len(set(_payers(pairs, merchant)) & set(suspects))


EXERCISES = {
    "count_customers": Exercise(
        cases=[(FEW, "cafe"), (MORE, "garage"), (MORE, "bakery")],
        mistakes={
            "You have counted payments. A card that paid twice is one customer: use a set.": (
                lambda pairs, merchant: len(_payers(pairs, merchant))
            ),
            "You have counted every card. Keep only those that paid `merchant`.": (
                lambda pairs, merchant: len({card for card, _ in pairs})
            ),
            "Those are the right cards. Return how many there are, with `len`.": (
                lambda pairs, merchant: set(_payers(pairs, merchant))
            ),
        },
    ),
    "suspect_share": Exercise(
        cases=[(FEW, "cafe", ["A"]), (MORE, "cafe", ["A", "B", "E"]), (MORE, "bakery", ["A"])],
        mistakes={
            "That is the share of payments. Count each customer once.": (
                lambda pairs, merchant, suspects: (
                    sum(card in suspects for card in _payers(pairs, merchant))
                    / max(len(_payers(pairs, merchant)), 1)
                )
            ),
            "You have divided by the number of suspects. Divide by the number of customers.": (
                lambda pairs, merchant, suspects: (
                    _suspects_among(pairs, merchant, suspects) / len(suspects)
                )
            ),
            "A merchant with no customers makes you divide by zero. It should get 0.": (
                lambda pairs, merchant, suspects: (
                    _suspects_among(pairs, merchant, suspects) / len(set(_payers(pairs, merchant)))
                )
            ),
        },
    ),
}
