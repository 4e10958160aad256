"""Whether a learner's answer gave what the solution gave, and how the two differ."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fraudlab.errors import first_line

CONTAINERS = (
    "torch.Tensor",
    "numpy.ndarray",
    *(f"{library}.{kind}" for library in ("pandas", "polars") for kind in ("Series", "DataFrame")),
)
FEWEST_FOR_A_PATTERN = 3  # distinct values: any two are some multiple or offset of two others


def same(a: Any, b: Any) -> bool:
    if isinstance(a, Exception) or isinstance(b, Exception):
        return type(a) is type(b) and _complaint(a) == _complaint(b)
    a, b = _plain(a), _plain(b)
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(same, a, b, strict=True))
    if (isinstance(a, int | float) and isinstance(b, float)) or (
        isinstance(a, float) and isinstance(b, int)
    ):
        return bool(_close(a, b))
    return bool(a == b)


def needed_form(got: Any, wanted: Any) -> str | None:
    """Equal values can still break a lesson: a float has no gradient, and 0/1 is no mask."""
    if isinstance(wanted, tuple) and isinstance(got, tuple | list):
        return next(filter(None, map(needed_form, got, wanted, strict=True)), None)
    form = f"{type(wanted).__module__.partition('.')[0]}.{type(wanted).__name__}"
    if form not in CONTAINERS:
        return None
    if not isinstance(got, type(wanted)):
        return f"a `{form}`, and yours gives a `{type(got).__name__}`"
    ours, theirs = (str(getattr(value, "dtype", "")).lower() for value in (wanted, got))
    if any(kind in ours and kind not in theirs for kind in ("bool", "int")):
        return f"the type `{wanted.dtype}`, and yours gives `{got.dtype}`"
    return None


def pattern_of(given: Sequence[Any], expected: Sequence[Any]) -> str | None:
    """A slip that any exercise allows, if one explains the outcomes of all the cases."""
    if all(outcome is None for outcome in given):
        return "Your function gives None: it needs a `return`."
    got, wanted = list(map(_numbers, given)), list(map(_numbers, expected))
    pairs = [(a, b) for a, b in zip(got, wanted, strict=True) if a is not None and b is not None]
    return next(_patterns(pairs), None) if len(pairs) == len(given) else None


def _patterns(pairs: list[tuple[np.ndarray, np.ndarray]]) -> Iterator[str]:
    for a, b in pairs:
        if a.shape != b.shape:
            yield f"Yours is {_shape(a)}, where the answer is {_shape(b)}."
    got, wanted = (np.concatenate([pair[side].ravel() for pair in pairs]) for side in (0, 1))
    if not np.isfinite(got[~_close(got, wanted)]).any():
        yield "Yours is right but for a NaN or an infinity. Is something divided by zero?"
    if all(_close(np.sort(a, None), np.sort(b, None)).all() for a, b in pairs):
        yield "You have the right values, in another order."
    if len(np.unique(wanted)) >= FEWEST_FOR_A_PATTERN and np.isfinite(got + wanted).all():
        if _close(got, -wanted).all():
            yield "The sign is wrong. Is a subtraction the wrong way round?"
        if _close(got, 1 - wanted).all():
            yield "You have 1 minus the answer."
        if _close(got, wanted + (offset := got[0] - wanted[0])).all():
            yield f"Every value is too {'high' if offset > 0 else 'low'} by {abs(offset):.4g}."
        if (factor := got @ wanted / (wanted @ wanted)) and _close(got, factor * wanted).all():
            yield f"Every value is {factor:.4g} times what it should be."


def _complaint(error: Exception) -> str:
    """Its words tell two slips apart, while its numbers vary with how one slip was written."""
    return re.sub(r"\d+", "", first_line(error))


def _shape(values: np.ndarray) -> str:
    return f"of shape {list(values.shape)}" if values.ndim else "a single number"


def _numbers(value: Any) -> np.ndarray | None:
    value = _plain(value)
    try:
        array = np.array(list(map(_plain, value)) if isinstance(value, list | tuple) else value)
    except ValueError:  # parts of unequal lengths
        return None
    return array.astype(float) if array.dtype.kind in "biuf" else None


def _close(a: Any, b: Any) -> np.ndarray:
    return np.isclose(a, b, rtol=1e-4, atol=1e-6, equal_nan=True)


def _plain(value: Any) -> Any:
    """Frames, series, arrays and tensors as dicts, lists and numbers."""
    if hasattr(value, "columns"):
        return {name: value[name] for name in value.columns}
    for method in ("tolist", "to_list"):
        if hasattr(value, method):
            return getattr(value, method)()
    return value
