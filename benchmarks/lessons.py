"""Each lesson's time and peak memory (of all its processes), run alone with its claims."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import Any

import psutil

from benchmarks.measure import hardware
from fraudlab.course.lessons import find_lessons
from fraudlab.errors import FraudlabError


def measure(lesson: str, out: str) -> dict[str, float]:
    started, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "fraudlab", "run", lesson, "--strict", "--out", out]
    runner = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while runner.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [runner, *runner.children(recursive=True)]
            peak = max(peak, sum(process.memory_info().rss for process in family))
        time.sleep(0.1)
    if runner.returncode:
        raise FraudlabError(f"Lesson {lesson} failed.")
    return {"seconds": round(time.perf_counter() - started, 1), "peak_gb": round(peak / 1e9, 2)}


def run(lessons: str = "", out: str = "") -> dict[str, Any]:
    """`lessons` is a list such as "00,04"; by default, all. `out` keeps the notebooks."""
    with tempfile.TemporaryDirectory() as scratch:
        sources = find_lessons(lessons.replace(",", " ").split())
        results = {source.stem: measure(source.stem, out or scratch) for source in sources}
    total = round(sum(result["seconds"] for result in results.values()), 1)
    return {"value": total, "unit": "seconds", **results, "hardware": hardware()}
