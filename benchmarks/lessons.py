"""Each lesson's time and peak memory (of all its processes), run alone with its claims.

With `--times 10`, each runs without its claims at its usual size and at ten times that.
"""

import re
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from benchmarks.measure import hardware
from fraudlab.course.lessons import find_lessons
from fraudlab.errors import FraudlabError


def cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(lesson: str, out: str, *options: str) -> dict[str, float]:
    started, used, peak = time.perf_counter(), cpu_seconds(), 0
    command = [sys.executable, "-m", "fraudlab", "run", lesson, "--out", out, *options]
    runner = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while runner.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [runner, *runner.children(recursive=True)]
            peak = max(peak, sum(process.memory_info().rss for process in family))
        time.sleep(0.1)
    if runner.returncode:
        raise FraudlabError(f"Lesson {lesson} failed.")
    return {
        "seconds": round(time.perf_counter() - started, 1),
        "cpu_seconds": round(cpu_seconds() - used, 1),
        "peak_gb": round(peak / 1e9, 2),
    }


def growth(source: Path, out: str, times: int) -> dict[str, Any]:
    larger = []
    for name, value in re.findall(r"(?m)^(rows|fraction) = ([\d_.]+)", source.read_text("utf-8")):
        larger += ["-p", name, str((int if name == "rows" else float)(value) * times)]
    usual, large = measure(source.stem, out), measure(source.stem, out, *larger)
    ratio = round(large["cpu_seconds"] / usual["cpu_seconds"], 1)
    print(source.stem, result := {"growth": ratio, "usual": usual, "large": large}, flush=True)
    return result


def run(lessons: str = "", out: str = "", times: int = 1) -> dict[str, Any]:
    """`lessons` is a list such as "00,04"; by default, all. `out` keeps the notebooks."""
    with tempfile.TemporaryDirectory() as scratch:
        sources = find_lessons(lessons.replace(",", " ").split())
        if times > 1:
            grown = {source.stem: growth(source, out or scratch, times) for source in sources}
            value = max(each["growth"] for each in grown.values())
            return {"value": value, "unit": "times the CPU time", **grown, "hardware": hardware()}
        results = {each.stem: measure(each.stem, out or scratch, "--strict") for each in sources}
    total = round(sum(result["seconds"] for result in results.values()), 1)
    return {"value": total, "unit": "seconds", **results, "hardware": hardware()}
