"""Drives headless Chromium over the DevTools pipe."""

import base64
import json
import os
import subprocess

from .browser import Browser

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --disable-dev-shm-usage --remote-debugging-pipe""".split()
KEY_CODES = {"Enter": 13, "Tab": 9, "Escape": 27}


class Chromium(Browser):
    def __init__(self, folder):
        flags = [*FLAGS, f"--user-data-dir={folder}"] + ["--no-sandbox"] * (os.geteuid() == 0)
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *flags],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.pending = b""
        self.events = []
        self.session = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Log":
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def close(self):
        self.process.communicate(b'{"id":1,"method":"Browser.close"}\0')

    def receive(self):
        while b"\0" not in self.pending:
            data = self.process.stdout.read1()
            assert data, "Chromium has ended"
            self.pending += data
        message, self.pending = self.pending.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **params):
        request = {"id": 1, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while "id" not in (message := self.receive()):
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def problems(self):
        """Exceptions, alerts and breaches of the content security policy since the last call."""
        bad = "Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening"
        events, self.events = self.events, []
        return [event for event in events if event["method"] in bad
                and event["params"].get("entry", {}).get("level", "error") == "error"]

    def navigate(self, url):
        start = len(self.events)
        self.call("Page.navigate", url=url)
        while not any(event["method"] == "Page.loadEventFired" for event in self.events[start:]):
            self.events.append(self.receive())

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def resize(self, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def key(self, key, shift):
        code = {"windowsVirtualKeyCode": KEY_CODES[key]} if key in KEY_CODES else {}
        text = {"text": "\r"} if key == "Enter" else {}
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key, modifiers=8 * shift, **code, **text)

    def type(self, text):
        self.call("Input.insertText", text=text)
        self.settle()

    def pointer(self, steps, touch=False):
        """Each step is "move", "down" or "up", and a place."""
        clicks, is_down = 0, False
        for action, x, y in steps:
            clicks += action == "down"
            is_down = action == "down" or (is_down and action == "move")
            if not touch:
                kind = {"move": "mouseMoved", "down": "mousePressed", "up": "mouseReleased"}[action]
                self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, clickCount=clicks,
                          button="left" if is_down or action == "up" else "none")
            elif is_down or action == "up":
                kind = {"move": "touchMove", "down": "touchStart", "up": "touchEnd"}[action]
                self.call("Input.dispatchTouchEvent", type=kind, touchPoints=[{"x": x, "y": y}] * is_down)
