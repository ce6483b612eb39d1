"""Loads a file into speedscope's own page, and prints what it makes of it: track, function and total."""

import base64
import collections
import json
import sys
import tempfile
from pathlib import Path

from ..page.chromium import Chromium

# Its Export button hands the profile to a link, which is caught here.
EXPORT = """new Promise(done => {
    URL.createObjectURL = blob => { blob.text().then(done); return '#'; };
    setInterval(() => dispatchEvent(new KeyboardEvent('keydown', {key: 's', ctrlKey: true})), 200); })"""


def totals(profile):
    found, open_frames = collections.Counter(), []
    for event in profile["events"]:
        if event["type"] == "O":
            open_frames.append(event)
        elif (opened := open_frames.pop())["frame"] not in [outer["frame"] for outer in open_frames]:
            found[opened["frame"]] += event["at"] - opened["at"]
    return found


def main(page, path):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        loader = Path(folder) / "load.js"
        content = base64.b64encode(path.read_bytes()).decode()
        loader.write_text(f"speedscope.loadFileFromBase64({json.dumps(path.name)}, '{content}')")
        browser = Chromium(Path(folder) / "browser")
        browser.navigate(f"{page.as_uri()}#localProfilePath={loader}")
        exported = json.loads(browser.evaluate(EXPORT))
        warnings = [event for event in browser.events if event["params"].get("type") in ("warning", "error")]
        browser.close()
    assert not warnings, warnings[0]
    for profile in exported["profiles"]:
        for frame, total in totals(profile).items():
            print(profile["name"], exported["shared"]["frames"][frame]["name"], total, sep="\t")


main(*map(Path, sys.argv[1:]))
