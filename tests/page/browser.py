"""Drives headless Chromium over the DevTools pipe, with the mouse and the keyboard."""

import base64
import json
import os
import subprocess
from pathlib import Path
from typing import Any

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --disable-dev-shm-usage --remote-debugging-pipe""".split()
ROW = 20


class Browser:
    def __init__(self, folder: Path) -> None:
        flags = [*FLAGS, f"--user-data-dir={folder}"] + ["--no-sandbox"] * (os.geteuid() == 0)
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *flags],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.pending = b""
        self.events: list[dict[str, Any]] = []
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Log":
            self.call(f"{domain}.enable")
        self.resize(1000, 600)

    def close(self) -> None:
        self.process.communicate(b'{"id":1,"method":"Browser.close"}\0')

    def receive(self) -> dict[str, Any]:
        while b"\0" not in self.pending:
            data = self.process.stdout.read1()
            assert data, "Chromium has ended"
            self.pending += data
        message, self.pending = self.pending.split(b"\0", 1)
        return json.loads(message)

    def call(self, method: str, **params: Any) -> dict[str, Any]:
        request = {"id": 1, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while "id" not in (message := self.receive()):
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def problems(self) -> list[dict[str, Any]]:
        """Exceptions, alerts and breaches of the content security policy since the page opened."""
        bad = "Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening"
        return [event for event in self.events if event["method"] in bad
                and event["params"].get("entry", {}).get("level", "error") == "error"]

    def open(self, page: Path) -> None:
        self.events.clear()
        self.call("Page.navigate", url=page.as_uri())
        while not any(event["method"] == "Page.loadEventFired" for event in self.events):
            self.events.append(self.receive())
        self.settle()

    def evaluate(self, expression: str) -> Any:
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def settle(self) -> None:
        self.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def resize(self, width: int, height: int) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def get(self, name: str, member: str = "textContent") -> Any:
        return self.evaluate(f"document.getElementById('{name}').{member}")

    def choose(self, name: str, text: str) -> None:
        self.evaluate(f"""{{ const menu = document.getElementById('{name}');
            [...menu.options].find(option => option.text === {json.dumps(text)}).selected = true;
            menu.dispatchEvent(new Event('change')); }}""")

    def press(self, *keys: str, shift: bool = False) -> None:
        for key in keys:
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, modifiers=8 * shift)

    def search(self, text: str) -> str:
        self.press("/")
        self.call("Input.insertText", text=text)
        self.press("Enter")
        return self.get("matched")

    def mouse(self, action: str, selector: str, share: float, y: float) -> None:
        """At a share of an element's width, and y pixels under its top."""
        box = self.evaluate(f"document.querySelector('{selector}').getBoundingClientRect().toJSON()")
        self.call("Input.dispatchMouseEvent", type=f"mouse{action}", x=box["x"] + share * box["width"],
                  y=box["y"] + y, button="left", clickCount=1)

    def hover(self, share: float, row: int) -> list[str]:
        """Returns the tooltip's lines."""
        self.mouse("Moved", "#graph canvas", share, (row + 0.5) * ROW)
        return self.get("tooltip", "innerText").splitlines()

    def click(self, share: float, row: int) -> None:
        for action in "Pressed", "Released":
            self.mouse(action, "#graph canvas", share, (row + 0.5) * ROW)

    def drag_time(self, start: float, end: float) -> None:
        for action, share in ("Pressed", start), ("Moved", end), ("Released", end):
            self.mouse(action, "#strip", share, 10)

    def color(self, share: float, row: int) -> tuple[int, ...]:
        return tuple(self.evaluate(f"""{{ const canvas = document.querySelector('#graph canvas');
            [...canvas.getContext('2d').getImageData({share} * canvas.width, {row * ROW + 1}, 1, 1).data] }}"""))
