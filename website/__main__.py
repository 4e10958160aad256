"""Build the course's website."""

import argparse
import signal
import sys
from pathlib import Path

from fraudlab.errors import FraudlabError
from website.building import build_site
from website.checks import malformed_links
from website.slides import write_slides

ROOT = Path(__file__).resolve().parents[1]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m website", description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "site", help="default: site/")
    out = parser.parse_args().out
    # Unwinding on a polite kill, as on Ctrl-C, removes the draft.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        build_site(ROOT, out, write_slides)
    except (FraudlabError, OSError) as error:
        sys.exit(f"website: {error}")
    except KeyboardInterrupt:
        sys.exit("website: Interrupted, and nothing half-written was kept.")
    for link in malformed_links(out):
        print(link)
    print(f"Open {out / 'index.html'}")


if __name__ == "__main__":
    main()
