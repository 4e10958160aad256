"""Finding out before slow work that its result would have nowhere to go."""

import os
from pathlib import Path

from fraudlab.errors import FraudlabError


def check_writable(folder: Path, what: str) -> None:
    """Refuse a folder in which `what` could not be written. It need not exist yet."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        problem = f"{nearest} is not a folder"
    elif not os.access(nearest, os.W_OK | os.X_OK):
        problem = f"you may not write to {nearest}"
    else:
        return
    raise FraudlabError(f"Cannot write {what}, as {problem}: name another folder.")
