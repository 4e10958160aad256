"""A quiz answers the learner's choice, by mouse and by keyboard, in a real JupyterLab."""

import json
import os
import subprocess
import sys
import time

import nbformat
import pytest
from playwright.sync_api import expect

from fraudlab.course.quiz import quiz_markdown, read_quiz
from tests import test_case_pages

browser = test_case_pages.browser
QUIZ = """\
Q: Twice
  two?
- Five, or `2 < 3`
  Why: One too many.
+ Four
  Why: Count your
  fingers.
- Three
  Why: One too few.
"""


def choose_by_mouse_and_keyboard(page, options):
    """Choose the first of a question's `options`, which is wrong, and then the right one."""
    first, second = options.nth(0), options.nth(1)
    expect(first.get_by_text("Not quite.")).to_be_hidden()
    first.locator("summary").click()
    expect(first.get_by_text("Not quite.")).to_be_visible()
    expect(second.get_by_text("Right.")).to_be_hidden()
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    expect(second.get_by_text("Right.")).to_be_visible()
    page.keyboard.press("Enter")
    expect(second.get_by_text("Right.")).to_be_hidden()


def test_each_option_has_its_own_reply():
    (question,) = read_quiz(QUIZ)
    assert (question.text, question.right.letter) == ("Twice two?", "B")
    assert [option.reply for option in question.options] == [
        "**Not quite.** One too many.",
        "**Right.** Count your fingers.",
        "**Not quite.** One too few.",
    ]
    assert "<summary>A. Five, or <code>2 &lt; 3</code></summary>" in quiz_markdown(QUIZ)


@pytest.mark.parametrize(
    ("old", "new"), [("  Why: One too few.\n", ""), ("- Three", "+ Three"), ("+ Four", "- Four")]
)
def test_a_question_needs_one_right_option_and_every_reply(old, new):
    with pytest.raises(ValueError, match="Twice two"):
        read_quiz(QUIZ.replace(old, new))


@pytest.mark.slow
@test_case_pages.pytestmark
def test_in_jupyterlab(browser, tmp_path):
    cell = nbformat.v4.new_markdown_cell(quiz_markdown(QUIZ))
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=kernel), tmp_path / "quiz.ipynb")
    folders = "JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR"
    options = "--no-browser --allow-root --ip=127.0.0.1 --port=0 --LabApp.news_url=None"
    options += " --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"
    with subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options.split()],
        cwd=tmp_path,
        env=os.environ | dict.fromkeys(folders, str(tmp_path)),
    ) as server:
        try:
            while not (found := list(tmp_path.glob("jpserver-*-open.html"))):
                assert server.poll() is None
                time.sleep(0.1)
            details = json.loads(found[0].with_name(f"jpserver-{server.pid}.json").read_text())
            page = browser.new_page()
            page.set_default_timeout(test_case_pages.PATIENCE)
            page.goto(f"{details['url']}lab/tree/quiz.ipynb?token={details['token']}")
            page.get_by_text("| Idle").wait_for()  # until then, JupyterLab may move the focus
            choose_by_mouse_and_keyboard(page, page.locator(".jp-RenderedMarkdown details"))
            page.close()
        finally:
            server.terminate()
