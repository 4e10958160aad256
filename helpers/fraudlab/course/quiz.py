"""A lesson's self-check questions. docs/teaching.md gives the form of the `quiz` cell."""

import re
from dataclasses import dataclass
from string import ascii_uppercase

from markdown_it import MarkdownIt

FORM = re.compile(r"Q: (?P<text>.+)(?P<options>(?:\n[-+] .+ Why: .+){2,})")
OPTION = re.compile(r"\n([-+]) (.+) Why: (.+)")


@dataclass(frozen=True)
class Option:
    letter: str
    text: str
    is_right: bool
    why: str

    @property
    def reply(self) -> str:
        return f"**{'Right' if self.is_right else 'Not quite'}.** {self.why}"


@dataclass(frozen=True)
class Question:
    text: str
    options: tuple[Option, ...]

    @property
    def right(self) -> Option:
        return next(option for option in self.options if option.is_right)


def read_quiz(cell: str) -> list[Question]:
    questions = []
    for block in unwrapped(cell).strip().split("\n\n"):
        parts = FORM.fullmatch(block)
        found = OPTION.findall(parts["options"]) if parts else []
        options = tuple(
            Option(letter, text, mark == "+", why)
            for letter, (mark, text, why) in zip(ascii_uppercase, found, strict=False)
        )
        if not parts or sum(option.is_right for option in options) != 1:
            raise ValueError(
                f"A question needs 'Q:', and options with one '+' and a 'Why:' each:\n{block}"
            )
        questions.append(Question(parts["text"], options))
    return questions


def quiz_markdown(cell: str) -> str:
    """Each option unfolds its own reply. That needs no kernel or script, so it works anywhere."""
    blocks = ["## Check yourself", "Choose an answer with a click, or with Tab and Space."]
    for number, question in enumerate(read_quiz(cell), start=1):
        blocks.append(f"**{number}.** {question.text}")
        for option in question.options:
            # A summary is raw HTML, in which Markdown is not read.
            text = MarkdownIt().renderInline(option.text)
            blocks.append(folded(f"{option.letter}. {text}", option.reply))
    return "\n\n".join(blocks)


def folded(summary: str, markdown: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{markdown}\n\n</details>"


def unwrapped(markdown: str) -> str:
    """Each indented line joined to the one before."""
    return re.sub(r"\n +", " ", markdown)
