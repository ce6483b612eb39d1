"""Drives headless Firefox over its Marionette protocol, on a port that it picks on loopback."""

import json
import socket
import subprocess
import time

from .browser import Browser

KEYS = {"Enter": "\ue007", "Tab": "\ue004", "Escape": "\ue00c", "Backspace": "\ue003", "End": "\ue010",
        "Home": "\ue011", "ArrowLeft": "\ue012", "ArrowUp": "\ue013", "ArrowRight": "\ue014", "ArrowDown": "\ue015"}
SHIFT = "\ue008"


class Firefox(Browser):
    def __init__(self, folder):
        folder.mkdir()
        (folder / "user.js").write_text('user_pref("marionette.port", 0);\n')
        self.process = subprocess.Popen(["firefox-esr", "--headless", "--marionette", "--profile", folder],
                                        stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        port = folder / "MarionetteActivePort"
        while not (port.exists() and port.read_text()):
            assert self.process.poll() is None, "Firefox has ended"
            time.sleep(0.1)
        self.socket = socket.create_connection(("127.0.0.1", int(port.read_text())))
        self.stream = self.socket.makefile("rb")
        self.receive()
        self.call("NewSession")

    def close(self):
        self.stream.close()
        self.socket.close()
        self.process.terminate()
        self.process.wait()

    def receive(self):
        return json.loads(self.stream.read(int(b"".join(iter(lambda: self.stream.read(1) or b":", b":")))))

    def call(self, method, **params):
        request = json.dumps([0, 1, f"WebDriver:{method}", params]).encode()
        self.socket.sendall(b"%d:%s" % (len(request), request))
        _, _, error, result = self.receive()
        assert not error, error
        return result.get("value")

    def problems(self):
        return self.evaluate("window.problems || []")

    def navigate(self, url):
        self.call("Navigate", url=url)
        self.evaluate("window.problems = [], addEventListener('error', ({message}) => problems.push(message))")

    def evaluate(self, expression):
        return self.call("ExecuteScript", script=f"return ({expression})", args=[])

    def resize(self, width, height):
        self.call("SetWindowRect", width=width, height=height + self.evaluate("outerHeight - innerHeight"))

    def act(self, kind, actions, **parameters):
        name = parameters.get("pointerType", kind)
        self.call("PerformActions", actions=[{"type": kind, "id": name, "actions": actions, "parameters": parameters}])

    def key(self, key, shift):
        values = [SHIFT] * shift + [KEYS.get(key, key)]
        self.act("key", [{"type": "keyDown", "value": value} for value in values]
                 + [{"type": "keyUp", "value": value} for value in reversed(values)])

    def type(self, text):
        for character in text:
            self.key(character, False)
        self.settle()

    def pointer(self, steps, touch=False):
        actions = [{"type": "pointerMove", "x": int(x), "y": int(y)} if action == "move"
                   else {"type": f"pointer{action.title()}", "button": 0} for action, x, y in steps]
        self.act("pointer", actions, pointerType="touch" if touch else "mouse")
        self.call("ReleaseActions")
