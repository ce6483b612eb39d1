"""What a person does with the page, in terms of the little that each browser's driver provides."""

import json
from pathlib import Path

ROW = 20


class Browser:
    """A driver adds close, navigate, evaluate, resize, pointer, key, type and problems."""

    def open(self, page, fragment=""):
        self.navigate("about:blank")
        self.navigate(Path(page).as_uri() + fragment)
        self.settle()

    def settle(self):
        self.evaluate("""new Promise(done => { const look = () => requestAnimationFrame(() =>
            setTimeout(document.body.getAttribute('aria-busy') === 'true' ? look : done)); look(); })""")

    def link(self):
        """The URL's fragment, once the page has had time to write it."""
        return self.evaluate("new Promise(done => setTimeout(() => done(location.hash), 350))")

    def go(self, steps):
        self.evaluate(f"""new Promise(done => {{ addEventListener('popstate', () => done(), {{once: true}});
            history.go({steps}); }})""")
        self.settle()

    def get(self, name, member="textContent"):
        return self.evaluate(f"document.getElementById('{name}').{member}")

    def all(self, selector, expression="it.textContent"):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(it => {expression})")

    def cells(self, selector):
        """For each row, the texts of its innermost elements."""
        return self.all(selector, "[...it.querySelectorAll(':not(:has(*))')].map(cell => cell.textContent)")

    def facts(self, name):
        return dict(zip(self.all(f"#{name} dt"), self.all(f"#{name} dd")))

    def choose(self, name, text):
        self.evaluate(f"""(menu => {{
            [...menu.options].find(option => option.text === {json.dumps(text)}).selected = true;
            menu.dispatchEvent(new Event('change')); }})(document.getElementById('{name}'))""")

    def press(self, *keys, shift=False):
        for key in keys:
            self.key(key, shift)
        self.settle()

    def search(self, text):
        self.press("/")
        self.type(text)
        self.press("Enter")
        matched = self.get("matched")
        self.get("graph", "focus()")
        return matched

    def point(self, selector, share=0.5, y=None):
        """At a share of an element's width, and y pixels under its top."""
        box = self.all(selector, "it.getBoundingClientRect().toJSON()")[0]
        return box["x"] + share * box["width"], box["y"] + (box["height"] / 2 if y is None else y)

    def box(self, share, row):
        return self.point("#graph canvas", share, (row + 0.5) * ROW)

    def hover(self, share, row):
        """Returns the tooltip's lines."""
        self.pointer([("move", *self.box(share, row))])
        return [] if self.get("tooltip", "hidden") else self.all("#tooltip div")

    def click_at(self, x, y, count=1, touch=False):
        self.pointer([("move", x, y)] + [("down", x, y), ("up", x, y)] * count, touch)
        self.settle()

    def click(self, share, row, **how):
        self.click_at(*self.box(share, row), **how)

    def click_on(self, selector, **how):
        self.click_at(*self.point(selector), **how)

    def drag(self, start, end, touch=False):
        middle = (start[0] + end[0]) / 2, (start[1] + end[1]) / 2
        self.pointer([("move", *start), ("down", *start), ("move", *middle), ("move", *end), ("up", *end)], touch)
        self.settle()

    def drag_time(self, start, end, touch=False):
        self.drag(self.point("#strip", start), self.point("#strip", end), touch)

    def pixels(self, row, y=5):
        """One line of the graph's row."""
        data = self.evaluate(f"""(canvas => [...canvas.getContext('2d').getImageData(0, {row * ROW + y},
            canvas.width, 1).data])(document.querySelector('#graph canvas'))""")
        return [tuple(data[at:at + 4]) for at in range(0, len(data), 4)]

    def color(self, share, row):
        line = self.pixels(row, 2)
        return line[int(share * len(line))]
