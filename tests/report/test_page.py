"""The HTML page: its drawings, and the page itself in a browser."""

import itertools
import json
import os
import random
import shutil
import subprocess

import pytest

from frontier.model.events import Cause
from frontier.report.html.graph import draw_graph
from frontier.report.html.page import render_page
from frontier.report.html.timeline import draw_timeline
from frontier.report.run.builder import build_run_view


class Browser:
    """Chromium, over its debugging pipe: it reads descriptor 3 and writes 4, in messages that end with a NUL."""

    def __init__(self, program, profile):
        flags = ["--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe", f"--user-data-dir={profile}"]
        flags += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *flags]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.ids, self.events, self.unread, self.session = itertools.count(1), [], b"", {}
        target = self.send("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.send("Target.attachToTarget", targetId=target, flatten=True)
        for domain in ("Page", "Network", "Log"):
            self.send(f"{domain}.enable")

    def send(self, method, **params):
        message = {"id": (id := next(self.ids)), "method": method, "params": params, **self.session}
        os.write(self.process.stdin.fileno(), json.dumps(message).encode() + b"\0")
        return self.until(lambda reply: reply.get("id") == id)["result"]

    def until(self, wanted):
        while True:
            while b"\0" not in self.unread:
                data = self.process.stdout.read1()
                assert data, "Chromium has gone"
                self.unread += data
            message, _, self.unread = self.unread.partition(b"\0")
            self.events.append(json.loads(message))
            if wanted(self.events[-1]):
                return self.events[-1]

    def js(self, expression):
        reply = self.send("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def open(self, path, scheme, width):
        self.send("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=800, deviceScaleFactor=1, mobile=False)
        self.events.clear()
        self.send("Page.navigate", url=path.as_uri())
        self.js("new Promise(done => document.readyState == 'complete' ? done() : onload = () => done())")


@pytest.fixture
def browser(machine_env, tmp_path):
    found = (shutil.which(name, path=machine_env["PATH"]) for name in ("chromium", "chromium-browser", "google-chrome"))
    if not (program := next(filter(None, found), None)):
        pytest.skip("Chromium is not installed")
    browser = Browser(program, tmp_path / "profile")
    with browser.process:  # closing its pipe ends it
        yield browser


def test_the_page_in_a_browser(browser, fake_run, tmp_path):
    title = "<img src=x onerror=alert(1)> " + "unbroken" * 40
    fake = fake_run().play({"01": "", "02": "01", "03": "02"}, {"01": title}, {"02": [Cause.RED] * 3})
    fake.review("NEEDS_WORK", ("a.py", 1, "blocker", "It crashes."), ("b.py", 2, "minor", "It leaked.", None, True))
    (path := tmp_path / "report.html").write_text(render_page(build_run_view(fake.end("failed").history)))
    backgrounds = {}

    for scheme, width in (("light", 1280), ("dark", 400)):
        browser.open(path, scheme, width)
        backgrounds[scheme] = browser.js("getComputedStyle(document.body).backgroundColor")
        strokes = browser.js("[...document.querySelectorAll('#graph rect')].map(r => getComputedStyle(r).stroke)")
        assert len(set(strokes)) == 3
        assert browser.js("document.querySelectorAll('#timeline rect').length") > 10
        text = browser.js("document.body.innerText")
        assert text.index("expected 12, got 13") < text.index("Graph") < text.index(title) < text.index("It leaked.")
        assert "test_totals passes." not in text

        browser.js("document.querySelector('#graph a').dispatchEvent(new MouseEvent('click', {bubbles: true}))")
        opened = browser.js("document.querySelector('details[open]').innerText")
        assert all(
            part in opened for part in ("Totals include tax", "test_totals passes.", "src/cart.py", "+40", "$0.25")
        )
        assert browser.js("document.documentElement.scrollWidth <= innerWidth && !document.images.length")
        fetched = {
            e["params"]["request"]["url"] for e in browser.events if e.get("method") == "Network.requestWillBeSent"
        }
        assert fetched == {path.as_uri()}
        assert not [event for event in browser.events if event.get("method") == "Log.entryAdded"]
        browser.send("Page.navigate", url="about:blank")

    assert backgrounds == {"light": "rgb(255, 255, 255)", "dark": "rgb(13, 17, 23)"}


@pytest.mark.parametrize(("size", "most_blockers"), [(6, 2), (80, 0), (80, 3)])
def test_boxes_never_overlap_and_blockers_are_to_the_left(fake_run, size, most_blockers):
    ids, chance = [f"{n:02}" for n in range(size)], random.Random(size)
    tickets = {id: chance.sample(ids[:n], min(n, chance.randint(0, most_blockers))) for n, id in enumerate(ids)}
    history = fake_run().play({id: " ".join(blockers) for id, blockers in tickets.items()}).end("done").history
    run = build_run_view(history)
    graph, timeline = draw_graph(run), draw_timeline(run.timeline)

    boxes = {box.ticket: box for box in graph.boxes}
    assert all(boxes[b].x + boxes[b].width < boxes[id].x for id in ids for b in tickets[id])
    for a, b in itertools.combinations(graph.boxes, 2):
        assert abs(a.x - b.x) >= a.width or abs(a.y - b.y) >= a.height
    for drawing in (graph, timeline):
        assert all(0 <= b.x <= drawing.width - b.width and 0 <= b.y <= drawing.height - b.height for b in drawing.boxes)


def test_the_night_between_two_invocations_is_left_out_of_the_timeline(fake_run):
    fake = fake_run().play({"01": ""}).end("interrupted")
    fake.at += 40_000
    timeline = draw_timeline(build_run_view(fake.start().play({"02": ""}).end("done").history).timeline)
    assert len(timeline.breaks) == 1
    assert sum(box.width for box in timeline.boxes) > 800
