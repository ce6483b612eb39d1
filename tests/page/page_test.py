"""Uses the flame graph page as a person would. Needs $UNSPOOL and $TESTDATA."""

import collections
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from browser import Browser

UNSPOOL = Path(os.environ["UNSPOOL"])
TESTDATA = Path(os.environ["TESTDATA"])
SECOND = 10**9


def sample(*frames: str, time: int = 0, tid: int = 1, comm: str = "app", event: str = "cpu",
           blocked: int = 0, stop: int = 0) -> bytes:
    """For make_page.c, with the frames from the outermost."""
    fields = time, tid, comm, event, blocked, stop, *reversed(frames), "", ""
    return "\0".join(map(str, fields)).encode(errors="surrogateescape")


MIXED = (sample("nmain", "nparse", "nparse", "ilex", time=SECOND) * 4
         + sample("nmain", "nsave", "kwrite", time=50 * SECOND, tid=2) * 3
         + sample("nmain", "jscript", time=100 * SECOND) * 2
         + sample("nlost", time=100 * SECOND, stop=1)
         + sample("nmain", "nwait", time=SECOND, event="offcpu", blocked=1500))


class PageTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        cls.page = Browser(cls.folder / "browser")
        cls.addClassCleanup(cls.page.close)

    def tearDown(self) -> None:
        self.assertEqual(self.page.problems(), [])

    def open_output(self, *command: str | Path) -> None:
        path = self.folder / f"{self.id()}.html"
        path.write_bytes(subprocess.check_output(command))
        self.page.open(path)

    def show(self, *recordings: bytes) -> Browser:
        paths = [self.folder / str(side) for side in range(len(recordings))]
        for path, recording in zip(paths, recordings):
            path.write_bytes(recording)
        self.open_output(UNSPOOL.parent / "tests/tools/make_page", *paths)
        return self.page

    def test_totals_agree_with_jsonl(self) -> None:
        command = UNSPOOL, "unwind", TESTDATA / "threads/dump.spool", "--binaries", TESTDATA / "binaries"
        stacks = [json.loads(line) for line in subprocess.check_output([*command, "-f", "jsonl"]).splitlines()]
        self.open_output(*command, "-f", "html")
        self.assertEqual(self.page.get("total"), f"{len(stacks):,} samples")
        names = collections.Counter(name for stack in stacks
                                    for name in {frame.get("function") for frame in stack["frames"]} if name)
        for name, count in names.most_common(4):
            self.assertIn(f": {count:,} sample", self.page.search(f"^{name}$"))
        threads = collections.Counter("{comm} {pid}/{tid}".format(**stack) for stack in stacks)
        for thread, count in threads.items():
            self.page.choose("thread", thread)
            self.assertRegex(self.page.get("total"), f"^{count:,} sample")

    def test_tooltips_and_kinds(self) -> None:
        page = self.show(MIXED)
        self.assertEqual(page.hover(0.2, 4), ["lex", "4 samples (40.00%)", "Self: 4 samples (40.00%)",
                                              "Inlined: lex", "lex:7 (100.00%)"])
        self.assertEqual(page.hover(0.95, 1)[0], "[stack_cut]")
        self.assertEqual(page.hover(0.95, 2)[0], "lost")
        self.assertEqual(len({page.color(*at) for at in [(0.2, 2), (0.2, 4), (0.5, 3), (0.8, 2), (0.95, 1)]}), 5)

    def test_zoom_and_views(self) -> None:
        page = self.show(MIXED)
        page.click(0.5, 2)
        self.assertEqual(page.hover(0.99, 3)[:2], ["write", "3 samples (30.00%)"])
        self.assertEqual(page.get("trail"), "allmainsave")
        page.press("Escape", "v")
        self.assertEqual([page.hover(0.1, row)[0] for row in range(5)], ["all", "lex", "parse", "parse", "main"])

    def test_search(self) -> None:
        page = self.show(MIXED)
        self.assertEqual(page.search("parse|^wr"), "Matched: 7 samples (70.00%)")
        self.assertEqual(page.color(0.2, 3), page.color(0.5, 3))
        for name in "parse", "write", "parse":
            self.assertRegex(page.get("status"), f"^{name}:")
            page.press("n")
        self.assertEqual(page.search("Parse"), "Matched: 0 samples (0.00%)")
        self.assertEqual(page.search("[stack"), "Matched as plain text: 1 sample (10.00%)")

    def test_event_thread_and_time(self) -> None:
        page = self.show(MIXED)
        page.drag_time(0.9, 0.3)
        self.assertEqual(page.get("total"), "3 samples")
        page.press(*["ArrowRight"] * 4, shift=True)
        self.assertEqual(page.get("total"), "6 samples")
        page.choose("thread", "app 1/1")
        self.assertEqual(page.get("total"), "3 samples")
        page.press("0")
        self.assertEqual(page.get("total"), "10 samples")
        page.choose("event", "offcpu")
        self.assertEqual(page.get("total"), "1,500 µs")

    def test_keys(self) -> None:
        page = self.show(MIXED)
        page.press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight")
        self.assertEqual(page.get("status"), "save: 3 samples (30.00%)")
        page.press("Enter", "Backspace")
        self.assertEqual(page.get("trail"), "allmain")
        before = page.color(0.5, 1)
        page.press("t", "?")
        self.assertNotEqual(page.color(0.5, 1), before)
        self.assertTrue(page.get("help", "open"))

    def test_names_stay_text(self) -> None:
        name = "</script><!--<script><img src=x>\"';\n\x1b[1m\udcff\u202e"
        shown = "</script><!--<script><img src=x>\"';\\x0a\\x1b[1m\\xff\\u202e"
        page = self.show(sample("n" + name, comm=name, event=name))
        self.assertEqual(page.hover(0.5, 1)[::3], [shown, shown])
        page.click(0.5, 1)
        for element in "trail", "event", "thread":
            self.assertIn(shown, page.get(element))
        self.assertEqual(page.evaluate("[document.scripts.length, document.images.length]"), [2, 0])
        self.assertIn("default-src 'none'", page.evaluate("document.querySelector('[http-equiv]').content"))

    def test_no_times_and_no_samples(self) -> None:
        page = self.show(MIXED + sample("nmain"))
        self.assertEqual([page.get("total"), page.get("time", "hidden")], ["11 samples", True])
        self.show(b"").press("ArrowDown", "ArrowRight", "Enter", "v")
        self.assertEqual([page.get("total"), page.get("empty", "hidden")], ["0 samples", False])

    def test_deep_stack(self) -> None:
        page = self.show(sample(*["nagain"] * 99_999, "nbottom"))
        page.get("graph", "scrollTop = 99_999 * 20")
        page.settle()
        last_row = page.get("graph", "clientHeight") / 20 - 1
        self.assertEqual(page.hover(0.5, last_row)[0], "bottom")
        page.click(0.5, last_row)
        self.assertTrue(page.get("trail").endswith("againbottom"))

    def test_difference(self) -> None:
        page = self.show(sample("nmain", "ngone") + sample("nmain", "nkept"),
                         (sample("nmain", "ikept", comm="app2") + sample("nmain", "nnew", comm="app2")) * 5)
        self.assertEqual([page.hover(share, 2)[:2] for share in (0.1, 0.5, 0.9)], [
            ["gone", "50.00% → 0.00% (vanished)"], ["kept", "50.00% → 50.00% (+0.00 points)"],
            ["new", "0.00% → 50.00% (new)"]])
        shrank, grew = page.color(0.1, 2), page.color(0.9, 2)
        self.assertTrue(shrank[2] > shrank[0] and grew[0] > grew[2])
        page.choose("widths", "Widths after")
        self.assertEqual(page.hover(0.1, 2)[0], "kept")


if __name__ == "__main__":
    unittest.main()
