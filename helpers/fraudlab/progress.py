"""Progress bars that show up for a person and stay out of logs."""

import sys
from collections.abc import Iterable

from tqdm import tqdm


def watched() -> bool:
    """Whether a person sees the output, in a terminal or a notebook."""
    return sys.stdout.isatty() or "ipykernel" in sys.modules


def track[Item](items: Iterable[Item], label: str) -> Iterable[Item]:
    """Iterate with a bar that appears after a second and clears itself at the end."""
    if not watched():
        return items
    # Jupyter paints stderr red, as if something had gone wrong.
    return tqdm(items, desc=label, file=sys.stdout, delay=1, leave=False)
