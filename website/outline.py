"""What a lesson's source says about itself, for the instructor's notes and the slides."""

import re
from dataclasses import dataclass
from pathlib import Path

import jupytext

from fraudlab.course.quiz import Question, read_quiz, unwrapped

OPENING = re.compile(
    r"# (?P<title>[^\n]+)\n\n(?P<question>(?:>[^\n]*\n)+).*"
    r"After this lesson you will be able to:\n\n(?P<goals>(?:- [^\n]+\n)+)\n"
    r"\*\*Before you start:\*\*\s(?P<needs>.+?)\s+\*\*Time:\*\*\s(?P<minutes>\d+)\sminutes",
    re.DOTALL,
)
PART = re.compile(r"(?P<heading>.+) \((?P<minutes>\d+) minutes?\): (?P<point>.+)")
NOTES = ("Plan", "Misconceptions", "Discussion", "What to cut")


@dataclass(frozen=True)
class Part:
    """A section of the lesson. Its minutes include its exercises, but not the stretch."""

    heading: str
    minutes: int
    point: str


@dataclass(frozen=True)
class Outline:
    """All text is Markdown."""

    title: str
    question: str
    goals: list[str]
    needs: str
    minutes: int
    plan: list[Part]
    misconceptions: list[str]
    discussion: list[str]
    cuts: list[str]
    quiz: list[Question]


def read_outline(source: Path) -> Outline:
    cells = jupytext.read(source, fmt="py:percent").cells
    tagged = {tag: cell.source for cell in cells for tag in cell.metadata.get("tags", [])}
    opening = OPENING.match(unwrapped(cells[0].source))
    pieces = re.split(r"^### (.+)$", unwrapped(tagged.get("teaching", "")), flags=re.MULTILINE)
    if not opening or "quiz" not in tagged or tuple(pieces[1::2]) != NOTES:
        raise ValueError(
            f"{source.name} lacks the opening, quiz or teaching cell of docs/teaching.md."
        )
    plan, misconceptions, discussion, cuts = map(_bullets, pieces[2::2])
    return Outline(
        opening["title"],
        " ".join(opening["question"].replace(">", "").split()),
        _bullets(opening["goals"]),
        " ".join(opening["needs"].split()),
        int(opening["minutes"]),
        list(map(_part, plan)),
        misconceptions,
        discussion,
        cuts,
        read_quiz(tagged["quiz"]),
    )


def _bullets(markdown: str) -> list[str]:
    return re.findall(r"^- (.+)", markdown, re.MULTILINE)


def _part(line: str) -> Part:
    if not (part := PART.fullmatch(line)):
        raise ValueError(f"A line of the plan reads 'Heading (5 minutes): The point.', not: {line}")
    return Part(part["heading"], int(part["minutes"]), part["point"])
