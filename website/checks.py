"""Checks of a built site. Nothing is fetched."""

import re
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

CSS_ADDRESS = re.compile(r"""(?:url\(\s*|@import\s*(?=["']))("[^"]*"|'[^']*'|[^)\s]*)""")
ELSEWHERE = re.compile(r"(?!data:)[a-z][a-z\d+.-]*:|//", re.IGNORECASE)
WELL_FORMED = re.compile(r"mailto:\S+@\S+|https?://[\w-]+(\.[\w-]+)+(:\d+)?([/?#]\S*(?<![.,;]))?")
FILE_NAME = re.compile(r".*\.(png|jpe?g|gif|svg|webp)", re.IGNORECASE)
FEWEST_WORDS = 3  # "Figure 2" and "a chart" describe nothing


class Page(HTMLParser):
    """What a page links to and loads, and the faults that show without looking at other files."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.anchors: set[str] = set()
        self.links: list[str] = []
        self.loads: list[str] = []
        self.faults: list[str] = []
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        self.anchors.add(given.get("id", ""))
        if "href" in given:
            (self.links if tag == "a" else self.loads).append(given["href"])
        self.loads += [given[name] for name in ("src", "data", "poster") if name in given]
        self.loads += re.findall(r"(?:^|,\s)\s*(\S+)", given.get("srcset", ""))
        self.loads += _css_addresses(given.get("style", ""))
        alt = given.get("alt", "")
        if tag == "img" and (len(alt.split()) < FEWEST_WORDS or FILE_NAME.fullmatch(alt)):
            self.faults.append(f"no meaningful alt text for {given.get('src', '')[:80]}")
        if tag == "iframe" and not given.get("title", "").strip():
            self.faults.append("a frame has no title")
        if "srcdoc" in given:
            inner = Page(given["srcdoc"])
            self.loads += inner.loads
            self.faults += inner.faults

    def handle_data(self, data: str) -> None:
        if self.cdata_elem == "style":
            self.loads += _css_addresses(data)


def find_faults(site: Path) -> list[str]:
    site = site.resolve()
    pages = _pages(site)
    found = []
    for path, page in pages.items():
        inside = [link for link in page.links if not ELSEWHERE.match(link)]
        found += [(path, fault) for fault in page.faults]
        found += [(path, f) for f in _unreachable([*inside, *page.loads], path, site, pages)]
    for path in sorted(site.rglob("*.css")):
        loads = _css_addresses(path.read_text("utf-8"))
        found += [(path, fault) for fault in _unreachable(loads, path, site, pages)]
    return [f"{path.relative_to(site).as_posix()}: {fault}" for path, fault in found]


def find_local_paths(site: Path, folders: list[Path]) -> list[str]:
    """Files that give away where one of `folders` is on the machine that built them."""
    contents = {path: path.read_bytes() for path in sorted(site.rglob("*")) if path.is_file()}
    return [
        f"{path.relative_to(site).as_posix()}: holds the local path {folder}"
        for folder in folders
        for name in [re.escape(bytes(folder))]
        for path, content in contents.items()
        # The look back is last, so that the search can skip ahead to the name.
        if re.search(rb"%s\b(?<![\w.]%s)" % (name, name), content)
    ]


def malformed_links(site: Path) -> list[str]:
    return [
        f"{path.relative_to(site).as_posix()}: this link looks malformed: {link}"
        for path, page in _pages(site).items()
        for link in page.links
        if ELSEWHERE.match(link)
        and not (WELL_FORMED.fullmatch(link) and link.count("(") == link.count(")"))
    ]


def _pages(site: Path) -> dict[Path, Page]:
    # The theme leaves a template among its static files.
    paths = [path for path in sorted(site.rglob("*.html")) if path.parent != site / "_static"]
    return {path: Page(path.read_text("utf-8")) for path in paths}


def _css_addresses(css: str) -> list[str]:
    addresses = (address.strip("\"'") for address in CSS_ADDRESS.findall(css))
    return [address for address in addresses if not address.startswith("#")]


def _unreachable(
    addresses: list[str], origin: Path, site: Path, pages: dict[Path, Page]
) -> Iterator[str]:
    for address in dict.fromkeys(addresses):
        if ELSEWHERE.match(address):
            yield f"loads {address} from another host"
        elif not address.startswith("data:"):
            parts = urlsplit(address)
            target = (origin.parent / unquote(parts.path)).resolve() if parts.path else origin
            # From a file a folder shows no index.html, and under a sub-path "/" is not the site.
            if address.startswith("/") or not (target.is_relative_to(site) and target.is_file()):
                yield f"broken link to {address}"
            elif target in pages and unquote(parts.fragment) not in pages[target].anchors:
                yield f"no anchor for {address}"
