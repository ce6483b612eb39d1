"""How soon the page answers, in Chromium, with a million samples of 100,000 distinct stacks."""

import random
import shutil
import statistics
import subprocess
from pathlib import Path

from ..page.chromium import Chromium
from ..page.samples import MS, SECOND, sample
from . import inputs, tools
from .report import Table, verdict

OPEN_GOAL_MS = 2000
ANSWER_GOAL_MS = 100
UNTIL_PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"


def make_stacks(count, chance):
    """Each shares its outer frames with an earlier one. They are 35 deep on average, of 20,000 functions."""
    names = [f"nproject::module{i % 97}::Class{i % 1009}::method{i}(int, char const*)" for i in range(20_000)]
    stacks = [("nmain",)]
    while len(stacks) < count:
        outer = chance.choice(stacks)
        outer = outer[:chance.randint(max(1, len(outer) - 4), len(outer))]
        stacks.append((*outer, *chance.choices(names, k=chance.randint(1, 9))))
    return stacks


def write_page(path):
    chance = random.Random(1)
    stacks = make_stacks(inputs.scaled(100_000), chance)
    chosen = stacks + chance.choices(stacks, [1 / (10 + i) for i in range(len(stacks))], k=9 * len(stacks))
    chance.shuffle(chosen)
    with path.open("wb") as page, subprocess.Popen(
            [tools.BUILD / "tests/tools/make_page", "/dev/stdin"], stdin=subprocess.PIPE, stdout=page) as maker:
        for i, frames in enumerate(chosen):
            maker.stdin.write(sample(*frames, time=SECOND + i * MS // 8, tid=1 + i % 8))
    return statistics.mean(map(len, stacks))


def answer_ms(browser, act):
    """From the event's time to the frame after it."""
    browser.evaluate("""for (const type of ['click', 'input'])
        addEventListener(type, event => { window.answered = (start => %s.then(end => end - start))(event.timeStamp); },
                         {capture: true, once: true})""" % UNTIL_PAINTED)
    act()
    return browser.evaluate("answered")


def measure(browser, path):
    def search(text):
        browser.press("Escape", "/")
        return answer_ms(browser, lambda: browser.type(text))

    browser.navigate("about:blank")
    browser.navigate(path.as_uri())
    return {
        "open": browser.evaluate(UNTIL_PAINTED),
        "zoom to main": answer_ms(browser, lambda: browser.click(0.5, 1)),
        "zoom deeper": answer_ms(browser, lambda: browser.click(0.5, 9)),
        "search, few matches": search("method1234("),
        "search, all match": search("e"),
    }


def run(_):
    if not shutil.which("chromium"):
        print("\nchromium is not installed: skipped")
        return
    path = Path("large.html").absolute()
    depth = write_page(path)
    browser = Chromium(Path("browser").absolute())
    browser.resize(1400, 900)
    runs = [measure(browser, path) for _ in range(3)]
    browser.close()
    table = Table(f"The page, of {path.stat().st_size / 1e6:.0f} MB, with stacks {depth:.0f} deep; median of 3",
                  "action".ljust(20), "ms", "goal, ms", "goal")
    for name in runs[0]:
        ms = statistics.median(times[name] for times in runs)
        goal = OPEN_GOAL_MS if name == "open" else ANSWER_GOAL_MS
        table.row(name, f"{ms:.0f}", goal, verdict(ms <= goal))
