"""The report in a real browser, with no network."""

import re
import zlib
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.colors import to_rgb

from fraudlab.assess import report_figures, report_page
from fraudlab.assess.verdict import decide
from fraudlab.audit.findings import Finding
from fraudlab.plots import CARD, SERIES
from tests import test_case_pages
from tests.assess_worlds import MARKUP, assessed

browser, visit = test_case_pages.browser, test_case_pages.visit
pytestmark = test_case_pages.pytestmark


def cells(page, table):
    rows = page.locator(f"#{table} tbody tr").all()
    return {row.locator("th").inner_text(): row.locator("td").all_inner_texts() for row in rows}


def test_the_page_shows_the_figures_of_the_json(visit):
    page, ladder = visit(report_page(assessed())), report_figures(assessed())["ladder"]
    assert page.locator(".answer").inner_text() == "Yes, with a graph neural network"
    assert page.locator(".verdict code").first.inner_text() == "fraudlab train --model embeddings"
    capacity, folds, unseen = (cells(page, table) for table in ("capacity", "folds", "unseen"))
    levels, gains = (
        page.get_by_role("group", name=name).locator(".number").all_inner_texts()
        for name in ("Average precision", "Gain")
    )
    for (name, rung), level in zip(ladder["rungs"].items(), levels, strict=True):
        assert level == "{value:.3f} ({low:.3f} to {high:.3f})".format(**rung["average_precision"])
        row = "{alerts:,} {frauds_caught:,} {precision:.1%} {money_saved:,.0f}".format(**rung)
        assert capacity[name] == row.split()
        assert folds[name] == [f"{value:.3f}" for value in rung["by_fold"]]
        assert unseen[name][0] == f"{ladder['known']['average_precision'][name]:.3f}"
    for gain, shown in zip(ladder["evidence"]["gains"].values(), gains, strict=True):
        assert shown == "{value:+.3f} ({low:+.3f} to {high:+.3f})".format(**gain)


def test_a_dot_stands_at_its_value_on_the_axis(visit):
    chart = visit(report_page(assessed())).get_by_role("group", name="Average precision")

    def middle(element):
        box = element.bounding_box()
        return box["x"] + box["width"] / 2

    first, *_, last = chart.locator(".axis span").all()
    low, high = float(first.inner_text()), float(last.inner_text())
    for dot, rung in zip(
        chart.locator(".point").all(), assessed().ladder.rungs.values(), strict=True
    ):
        share = (middle(dot) - middle(first)) / (middle(last) - middle(first))
        assert low + share * (high - low) == pytest.approx(rung.average_precision.value, abs=0.01)


def test_names_and_cells_stay_text_and_a_blocker_is_plain_to_see(visit):
    findings = [Finding("leak", "blocker", MARKUP, f"'{MARKUP}' gives the label away.", {})]
    verdict = decide(assessed().ladder.evidence, findings)
    page = visit(report_page(replace(assessed(), findings=findings, verdict=verdict)))
    assert page.locator(".answer").inner_text() == "Cannot tell"
    assert "would have caught" not in page.locator(".verdict").inner_text()
    assert page.get_by_text("do not quote").is_visible()
    for part in (".verdict", ".findings", "#columns", ".alert[open] .sentences"):
        assert MARKUP in page.locator(part).text_content()
    assert "</summary>é" in page.locator(".alert > summary").first.inner_text()
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)


@pytest.mark.parametrize(("width", "scheme"), [(340, "dark"), (1400, "light")])
def test_the_page_opens_with_the_verdict_and_fits_the_window(visit, width, scheme):
    page = visit(report_page(assessed()), width, scheme)
    verdict = page.locator(".verdict").bounding_box()
    assert verdict["y"] + verdict["height"] < 900
    second = page.locator(".alert").nth(1)
    second.locator("summary").first.click()
    dots = second.locator(".dot:visible").count()
    second.locator("[aria-expanded=false]").first.press("Enter")
    assert second.locator(".dot:visible").count() > dots
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def fill_colours(pdf):
    """[fills, 3], from the drawing commands of every page."""
    streams = re.findall(rb"/FlateDecode\n/Length \d+>> stream\n(.*?)\nendstream", pdf, re.DOTALL)
    fills = re.findall(rb"([\d.]+) ([\d.]+) ([\d.]+) rg", b"".join(map(zlib.decompress, streams)))
    return np.array(fills, float)


def test_the_charts_and_every_alert_print_without_backgrounds_turned_on(visit):
    page = visit(report_page(replace(assessed(), alerts=[])))
    fills = fill_colours(page.pdf(print_background=False))
    for colour in (CARD, SERIES[2]):  # of the intervals, and of the validation periods
        assert np.isclose(fills, to_rgb(colour), atol=0.002).all(1).any()
    page = visit(report_page(assessed()))
    closed = page.locator(".alert:not([open]) .sentences").first
    assert not closed.evaluate("element => element.checkVisibility()")
    page.emulate_media(media="print")
    assert closed.evaluate("element => element.checkVisibility()")
