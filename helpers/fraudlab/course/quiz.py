"""A lesson's self-check questions. docs/teaching.md gives the form of the `quiz` cell."""

import re
from dataclasses import dataclass
from string import ascii_uppercase

FORM = re.compile(r"Q: (?P<text>.+)\n(?P<options>(?:[-+] .+\n){2,})Why: (?P<why>.+)")


@dataclass(frozen=True)
class Question:
    text: str
    options: tuple[str, ...]
    right: int
    why: str

    @property
    def choices(self) -> str:
        """As Markdown."""
        lettered = zip(ascii_uppercase, self.options, strict=False)
        return "\n".join(f"- **{letter}.** {option}" for letter, option in lettered)

    @property
    def answer(self) -> str:
        return f"**{ascii_uppercase[self.right]}.** {self.why}"


def read_quiz(cell: str) -> list[Question]:
    questions = []
    for block in unwrapped(cell).strip().split("\n\n"):
        parts = FORM.fullmatch(block)
        lines = parts["options"].splitlines() if parts else []
        marks = [line[0] for line in lines]
        if not parts or marks.count("+") != 1:
            raise ValueError(f"A question needs 'Q:', options with one '+', and 'Why:':\n{block}")
        options = tuple(line[2:] for line in lines)
        questions.append(Question(parts["text"], options, marks.index("+"), parts["why"]))
    return questions


def quiz_markdown(cell: str) -> str:
    """With folded answers, which need no kernel, so they work on a Git host too."""
    questions = [
        f"**{number}.** {question.text}\n\n{question.choices}\n\n"
        + folded("Answer", question.answer)
        for number, question in enumerate(read_quiz(cell), start=1)
    ]
    return "## Check yourself\n\n" + "\n\n---\n\n".join(questions)


def folded(summary: str, markdown: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{markdown}\n\n</details>"


def unwrapped(markdown: str) -> str:
    """Each indented line joined to the one before."""
    return re.sub(r"\n +", " ", markdown)
