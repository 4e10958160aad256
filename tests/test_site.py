"""The website: a tiny course built for real, each check made to fail, and the real one browsed."""

import base64
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import nbformat
import pytest
from bs4 import BeautifulSoup
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from nbformat.v4 import new_output
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from fraudlab import plots
from fraudlab.course.building import build_notebook
from fraudlab.course.checking import PASSED
from fraudlab.errors import FraudlabError
from fraudlab.plots.pages import html_page, show_page
from tests.test_quiz import choose_by_mouse_and_keyboard
from website.building import MARK, build_site
from website.checks import find_faults, find_local_paths, malformed_links
from website.lessons import lesson_page
from website.reference import reference_pages
from website.slides import write_slides

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning:(myst|sphinx)_.*")
LESSON = """\
# %% [markdown]
# # 00 · Doubling
#
# A review costs $5 and a fraud $300, so $x^2$ is maths. See [the page](../docs/new.md#a-part).

# %% tags=["exercise"]
def double(x):
    # HINT: Try multiplying.
    # BEGIN SOLUTION
    return x * 2
    # END SOLUTION


double = check(double)
print(double(21))

# %%
draw()

# %% [markdown] tags=["quiz"]
# Q: Twice two?
# - Five
#   Why: One too many.
# + Four
#   Why: Count your fingers.
"""
TOP_LEVEL = '''\
if TYPE_CHECKING:
    from fraudlab.networks import Network

__all__ = ["Network", "train"]


def train(rows: int) -> Network:
    """Fit a network."""
    return fit(t"{rows}")
'''
FILES = {
    "README.md": "# Course\n\n[Lesson](notebooks/00_doubling.ipynb), [licence](LICENSE).\n\n"
    '<img src="docs/ring.png" alt="A ring of cards">\n',
    "LICENSE": "Do as you ```please```.\n",
    "docs/new.md": "# New page\n\n## A part\n\n[Home](../README.md#course)\n\n"
    "```python\nfrom fraudlab.sums import add\nfrom fraudlab.cli import main\n```\n",
    "notebooks/src/00_doubling.py": LESSON,
    "helpers/fraudlab/__init__.py": TOP_LEVEL,
    "helpers/fraudlab/networks.py": "import not_installed\n"
    'class Network:\n    """Heavy to import."""\n    width: int = 8  # per layer\n',
    "helpers/fraudlab/cli.py": "def main(): ...\n",
    "helpers/fraudlab/sums/__init__.py": '"""Sums."""\nfrom fraudlab.sums.adding import add\n'
    '__all__ = ["add"]\n',
    "helpers/fraudlab/sums/adding.py": "from collections.abc import Mapping\n"
    'def add(terms: Mapping) -> int:\n    """The total of `terms`."""\ndef _private(): ...\n',
    "helpers/fraudlab/sums/unused.py": "def forgotten(): ...\n",
}
FIRST, SECOND, STILL = 'Bars for "a" & <b>', "A second, flat line", "A still of the page"


def drawn_outputs():
    InteractiveShell.instance()
    try:
        with capture_output() as captured:
            plots.show(plots.figure("First")[0], FIRST)
            plots.show(plots.figure("Second")[0], SECOND)
            show_page(html_page("Page"), plots.figure("Still")[0], STILL, height=100)
    finally:
        InteractiveShell.clear_instance()
    for output in captured.outputs:
        if isinstance(png := output.data.get("image/png"), bytes):
            output.data["image/png"] = base64.b64encode(png).decode()
        yield new_output("display_data", output.data, metadata=output.metadata)


def stand_in_slides(folder):
    folder.mkdir()
    (folder / "00_doubling.html").write_text("<p>Slides</p>")


def read(path):
    return BeautifulSoup(path.read_text("utf-8"), "html.parser")


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    root = tmp_path_factory.mktemp("course")
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, "utf-8")
    Image.new("RGB", (4, 4)).save(root / "docs/ring.png")
    stored = build_notebook(root / "notebooks/src/00_doubling.py")
    exercise, drawing = (cell for cell in stored.cells if cell.cell_type == "code")
    exercise.outputs = [new_output("stream", text=f"{PASSED.format('double')} all 2 cases.\n42\n")]
    drawing.outputs = list(drawn_outputs())
    nbformat.write(stored, root / "notebooks/00_doubling.ipynb")
    return root


@pytest.fixture(scope="module")
def site(course, tmp_path_factory):
    """Built over an earlier site."""
    out = tmp_path_factory.mktemp("site")
    (out / MARK).touch()
    (out / "stale.html").touch()
    build_site(course, out, stand_in_slides)
    return out


@pytest.fixture(scope="module")
def lesson(site):
    return read(site / "notebooks/00_doubling.html").article


def test_hint_solution_and_answer_show_only_when_unfolded(site):
    page = read(site / "notebooks/00_doubling.html").article
    assert not page.select("details[open]")
    folded = {each.summary.text: each.extract().text for each in page.select("details")}
    secrets = {"Hint": "Try multiplying", "Solution": "return x * 2"}
    secrets |= {"A. Five": "One too many", "B. Four": "your fingers"}
    for summary, secret in secrets.items():
        assert secret in folded[summary]
        assert secret not in page.text
    assert "raise NotImplementedError" in page.text


def test_stub_keeps_its_cells_output_but_is_not_called_correct(lesson):
    assert lesson.select_one(".tag_exercise .cell_output").text.strip() == "42"


def test_money_is_not_maths(lesson):
    assert [each.text for each in lesson.select(".math")] == [r"\(x^2\)"]
    assert "costs $5 and a fraud $300" in lesson.text


def test_each_figure_shows_once_with_its_own_alt_text(lesson):
    assert [image["alt"] for image in lesson.select("img[src$='.png']")] == [FIRST, SECOND]
    assert not lesson.select(":not(iframe) + img.fraudlab-alt, img.fraudlab-alt:first-child")
    assert STILL in lesson.iframe["title"]


def test_alt_text_is_also_html_which_jupyterlab_does_not_drop(course):
    cells = nbformat.read(course / "notebooks/00_doubling.ipynb", 4).cells
    shown = [
        output.data for cell in cells for output in cell.get("outputs", []) if "data" in output
    ]
    html = BeautifulSoup("".join(d.get("text/html", "") for d in shown), "html.parser")
    assert [image["alt"] for image in html.select("img")] == [FIRST, SECOND, STILL]
    assert not any("text/html" in data and "image/png" in data for data in shown)


def test_links_written_for_a_git_host_lead_to_pages(site, lesson):
    assert lesson.select("a[href='../docs/new.html#a-part']")
    assert lesson.select("a[href='../slides/00_doubling.html']")
    assert read(site / "slides/index.html").article.select("a[href='00_doubling.html']")
    links = [link["href"] for link in read(site / "index.html").article.select("p a")]
    assert links == ["notebooks/00_doubling.html", "LICENSE.html"]
    assert FILES["LICENSE"] in read(site / "LICENSE.html").pre.text
    assert not (site / "stale.html").exists()


def test_a_page_that_nothing_lists_joins_the_manual(site):
    captions = read(site / "index.html").select("nav .caption")
    sidebar = {caption.text: caption.find_next("a").text for caption in captions}
    assert sidebar["Manual"] == "New page"
    assert sidebar["The core path"] == "00 · Doubling"


def test_reference_has_the_public_names_that_readers_meet(site):
    page = read(site / "api/fraudlab.sums.html").article
    assert [entry["id"] for entry in page.select("dt")] == ["fraudlab.sums.adding.add"]
    assert page.dt.text.strip() == "add(terms: Mapping) → int#"
    assert page.dd.text.strip() == "The total of terms."


def test_reference_opens_with_the_top_level_names_lazy_ones_too(site):
    page = read(site / "api/index.html").article
    assert [(row.a["href"], row("td")[1].text) for row in page.tbody("tr")] == [
        ("fraudlab.networks.html#fraudlab.networks.Network", "Heavy to import."),
        ("#fraudlab.train", "Fit a network."),
    ]
    assert page.dt.text.strip() == "train(rows: int) → Network#"
    assert page.select("a[href='../helpers/fraudlab/__init__.py.html']")
    assert "per layer" in read(site / "api/fraudlab.networks.html").article.dd.text
    assert not (site / "api/fraudlab.cli.html").exists()


def test_an_export_that_the_reference_cannot_trace_is_refused(tmp_path):
    (tmp_path / "helpers/fraudlab").mkdir(parents=True)
    (tmp_path / "helpers/fraudlab/__init__.py").write_text('__all__ = ["Network"]')
    with pytest.raises(FraudlabError, match=r"__init__\.py has Network in __all__"):
        reference_pages(tmp_path, [])


def test_any_fault_fails_the_build_and_keeps_the_last_site(course, tmp_path):
    root, out = shutil.copytree(course, tmp_path / "course"), tmp_path / "out" / "site"
    out.mkdir(parents=True)
    (out / MARK).touch()
    (root / "docs/bad.md").write_text(f"# Bad\n\n[a](gone.md) ![](ring.png) `{root}/x`", "utf-8")
    with pytest.raises(FraudlabError) as failure:
        build_site(root, out, stand_in_slides)
    faults = str(failure.value)
    assert "\ndocs/bad.md:3: WARNING" in faults
    assert "docs/bad.html: no meaningful alt text" in faults
    assert "docs/bad.html: holds the local path" in faults
    assert sorted(path.name for path in out.parent.rglob("*")) == [MARK, "site"]


@pytest.mark.parametrize("out", ["", "thesis.txt"])
def test_only_a_built_site_is_replaced(course, tmp_path, out):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(FraudlabError, match="is not a built site"):
        build_site(course, tmp_path / out, stand_in_slides)
    assert (tmp_path / "thesis.txt").read_text() == "mine"


def test_a_stored_exercise_that_its_source_lacks_is_refused(course, tmp_path):
    notebooks = shutil.copytree(course / "notebooks", tmp_path / "notebooks")
    (notebooks / "src/00_doubling.py").write_text(LESSON.replace("double", "twice"), "utf-8")
    with pytest.raises(FraudlabError, match="double, that its source lacks"):
        lesson_page(notebooks / "00_doubling.ipynb", tmp_path)


@pytest.fixture
def two_pages(tmp_path):
    """A site whose a.html holds the given HTML."""

    def write(html):
        (tmp_path / "outside.html").touch()
        (site := tmp_path / "site").mkdir()
        (site / "a.html").write_text(html)
        (site / "b c.html").write_text('<h1 id="top">B</h1>')
        (site / "x.png").touch()
        return site

    return write


@pytest.mark.parametrize(
    ("html", "fault"),
    [
        ('<a href="gone.html">', "broken link"),
        ('<a href="/a.html">', "broken link"),
        ('<a href="../outside.html">', "broken link"),
        ('<a href="./">', "broken link"),
        ('<script src="gone.js"></script>', "broken link"),
        ('<a href="b%20c.html#bottom">', "no anchor"),
        ('<a href="#top">', "no anchor"),
        ('<img src="x.png">', "no meaningful alt"),
        ('<img src="x.png" alt="Figure 2">', "no meaningful alt"),
        ('<img src="x.png" alt="my new plot.png">', "no meaningful alt"),
        ('<iframe title=" " srcdoc=""></iframe>', "no title"),
        ('<script src="https://cdn.example/x.js"></script>', "another host"),
        ('<link rel="stylesheet" href="//cdn.example/x.css">', "another host"),
        ('<img src="HTTP://cdn.example/x.png" alt="Three rising bars">', "another host"),
        ('<source srcset="x.png 1x, https://cdn.example/x.png 2x">', "another host"),
        ('<p style="background: url(https://cdn.example/x.png)">', "another host"),
        ("<style>@import 'https://cdn.example/x.css';</style>", "another host"),
        ('<iframe title="t" srcdoc="&lt;video src=//cdn.example/x&gt;"></iframe>', "another host"),
    ],
)
def test_each_check_of_the_html_can_fail(two_pages, html, fault):
    (found,) = find_faults(two_pages(html))
    assert found.startswith("a.html: ")
    assert fault in found


def test_sound_html_passes_until_a_style_sheet_loads_a_remote_font(two_pages):
    site = two_pages(
        '<a href="#"></a><a href="b%20c.html?q=1#top"></a><a href="https://example.org/a_(b)"></a>'
        '<img src="data:," alt="Three rising bars"><style>p { background: url("x.png") }</style>'
    )
    assert find_faults(site) == malformed_links(site) == []
    (site / "a.css").write_text("@font-face { src: url(https://cdn.example/x.woff2) }")
    assert find_faults(site) == ["a.css: loads https://cdn.example/x.woff2 from another host"]


@pytest.mark.parametrize(
    "link", ["htps://example.org", "https:/example.org", "https://example.org/a.", "https://a.b/(c"]
)
def test_malformed_external_links_are_listed(two_pages, link):
    assert len(malformed_links(two_pages(f'<a href="{link}">'))) == 1


@pytest.mark.parametrize(("text", "count"), [("in /src/a.py", 1), ("notebooks/src/a /srcs", 0)])
def test_a_local_path_is_found_only_where_it_is_one(two_pages, text, count):
    assert len(find_local_paths(two_pages(text), [Path("/src")])) == count


CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")
PATIENCE = 300_000  # milliseconds; nothing here waits unless it is failing


@pytest.fixture(scope="module")
def real_site(tmp_path_factory):
    out = tmp_path_factory.mktemp("real")
    build_site(Path(__file__).parents[1], out, write_slides)
    return out


@contextmanager
def offline_page(width, scheme):
    """Any error in the browser's console fails the test."""
    trouble = []
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=quiet, timeout=PATIENCE)
        size = {"width": width, "height": 900}
        page = browser.new_page(viewport=size, color_scheme=scheme, offline=True)
        page.set_default_timeout(PATIENCE)
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        yield page
    assert trouble == []


@pytest.mark.slow
@needs_chromium
@pytest.mark.parametrize(("width", "scheme"), [(1400, "light"), (390, "dark")])
def test_the_real_site_works_from_files_with_no_network(real_site, width, scheme):
    with offline_page(width, scheme) as page:

        def visit(name, query=""):
            page.goto((real_site / name).as_uri() + query)
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), name

        visit("search.html", "?q=focal+loss")
        page.locator("#search-results a[href*='09_attention']").first.wait_for()
        visit("notebooks/00_welcome.html")
        choose_by_mouse_and_keyboard(page, page.locator("#check-yourself details"))
        visit("notebooks/04_rgcn.html")
        page.locator("div.math svg").first.wait_for()
        assert not page.locator("[data-mjx-error]").count()
        visit("notebooks/12_explainability.html")
        solution = page.locator("details", has=page.locator("summary:text-is('Solution')")).first
        expect(solution.locator("pre")).to_be_hidden()
        solution.locator("summary").click()
        assert solution.locator("pre").is_visible()
        graph = page.frame_locator("iframe").first
        at_first = graph.locator(".dot:visible").count()
        graph.locator("[aria-expanded=false]").first.click()
        assert graph.locator(".dot:visible").count() > at_first
        source = "helpers/fraudlab/pipeline/training.py.html"
        for name in ("index.html", "docs/performance.html", "api/fraudlab.pipeline.html", source):
            visit(name)


@pytest.mark.slow
@needs_chromium
@pytest.mark.parametrize("width", [1400, 390])
def test_slides_work_by_keyboard_from_files_with_no_network(real_site, width):
    with offline_page(width, "dark") as page:
        page.goto((real_site / "slides/04_rgcn.html").as_uri())
        page.locator(".reveal.ready").wait_for()
        assert page.locator(".math mjx-container").count() == page.locator(".math").count() > 0
        assert not page.locator("[data-mjx-error]").count()
        page.keyboard.press("n")
        expect(page.locator(".speaker-notes")).to_contain_text("If time is short")
        expect(page.locator(".present h1")).to_be_in_viewport(ratio=1)
        page.keyboard.press("n")
        expect(page.locator(".speaker-notes")).to_be_hidden()
        page.keyboard.press("End")
        answer = page.locator(".present.quiz .fragment")
        expect(answer).to_have_css("visibility", "hidden")
        page.keyboard.press("ArrowRight")
        expect(answer).to_be_visible()
        page.keyboard.press("f")
        page.wait_for_function("document.fullscreenElement")


@pytest.mark.slow
@needs_chromium
def test_every_slide_fits_and_prints_as_one_page(real_site):
    spilling = """slides => slides.filter(slide => slide.scrollHeight > Reveal.getConfig().height
        || [slide, ...slide.querySelectorAll("pre code")].some(e => e.scrollWidth > e.clientWidth)
    ).map(slide => slide.id)"""
    with offline_page(1400, "light") as page:
        for deck in sorted(real_site.glob("slides/[0-9]*.html")):
            page.goto(f"{deck.as_uri()}?print-pdf")
            page.locator(".pdf-page").first.wait_for()
            assert page.locator("section").evaluate_all(spilling) == [], deck.name
        pages = re.findall(rb"/Type /Page\b", page.pdf(prefer_css_page_size=True))
        assert len(pages) == page.locator("section").count()
