"""What an operator sees on the status page."""

import json
import shutil
import signal
import threading
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from rig import Site, start_browser, wait_for
from selenium.webdriver import Keys

LONG_LINE = "x" * 950 + "\n"


class BlankPage(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()


class Page(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.browser = start_browser()
        cls.addClassCleanup(cls.browser.quit)

    def open(self, site):
        self.browser.get("about:blank")
        self.browser.get_log("browser")
        self.browser.get_log("performance")
        self.browser.get(site.url)
        self.addCleanup(self.check_conduct, site)

    def check_conduct(self, site):
        # The browser itself logs each refused request, which some cases bring about.
        log = self.browser.get_log("browser")
        self.assertEqual([line for line in log if line["source"] != "network"], [])
        log = self.browser.get_log("performance")
        urls = [
            event["params"]["request"]["url"]
            for event in (json.loads(line["message"])["message"] for line in log)
            if event["method"] == "Network.requestWillBeSent"
        ]
        self.assertIn(site.url + "api/channels", urls)
        self.assertEqual([url for url in urls if not url.startswith(site.url)], [])

    def text(self, selector):
        script = "return document.querySelector(arguments[0])?.textContent ?? ''"
        return self.browser.execute_script(script, selector)

    def see(self, selector, words):
        wait_for(
            lambda: words in self.text(selector),
            lambda: f"{words!r} is not in {selector}: {self.text(selector)!r}",
        )

    def find(self, selector):
        return self.browser.find_elements("css selector", selector)

    def type(self, selector, *keys):
        self.find(selector)[0].send_keys(Keys.CONTROL, "a", Keys.NULL, *keys)

    def test_a_slow_reader_falls_behind_and_then_stands_out(self):
        site = self.enterContext(Site())
        reader = site.spawn("tail", name="archiver")
        wait_for(lambda: site.status()["readers"], site.status)
        self.open(site)
        self.see("#ring", "Empty")
        self.see("#readers", "archiver")
        reader.send_signal(signal.SIGSTOP)

        def fill(kibibytes):
            for _ in range(kibibytes // 4):
                site.run("pub", "wave", "x" * 4000)

        fill(28)
        self.see("#readers tbody tr", "falling behind")
        self.assertEqual(self.text("#danger"), "")
        fill(28)
        self.see("#danger", f"archiver (pid {reader.pid}) is about to be lapped")
        self.see("#ring .marker.warn", "!archiver")
        fill(20)
        self.see("#danger", "has been lapped")

    def test_a_subscriber_in_danger_stands_out_even_in_another_channel(self):
        site = self.enterContext(Site())
        for name, when_full in [("laps", "overwrite"), ("waits", "wait")]:
            site.run("channel", "create", name, "--size=1MiB", "--when-full", when_full)
            site.run("subscriber", "add", "pager", "--channel", name)
            site.run("pub", "wave", "--channel", name, stdin=LONG_LINE * 900)
        self.open(site)
        self.see("#channels [href='#laps']", "reader in danger")
        self.browser.get(site.url + "#waits")
        self.see("#danger", "pager (subscriber) is holding the ring")
        self.browser.get(site.url + "#laps")
        self.see("#danger", "pager (subscriber) is about to be lapped")
        self.see("#ring .marker.warn", "!pager")
        site.run("pub", "wave", "--channel=laps", stdin=LONG_LINE * 400)
        self.see("#danger", "pager (subscriber) has been lapped")

    def test_a_paused_tail_goes_on_with_a_gap_or_in_a_new_ring(self):
        site = self.enterContext(Site())
        site.run("pub", "log", "before")
        self.open(site)
        self.see("#tail", "before")
        self.find("#tail-pause")[0].click()
        wait_for(lambda: not site.status()["readers"], site.status)
        site.run("pub", "wave", stdin=LONG_LINE * 100)
        self.see("#types", "wave")
        self.assertEqual(len(self.find("#tail li")), 1)
        self.find("#tail-pause")[0].click()
        self.see("#tail", "messages (overwritten): 2 to ")

        site.server.terminate()
        site.server.wait()
        shutil.rmtree(site.env["RINGBUS_DIR"])
        site.serve()
        site.run("pub", "log", "anew")
        self.see("#tail", "anewThe ring has been replaced")

    def test_a_hidden_tab_lets_go_of_the_server_and_then_misses_nothing(self):
        site = self.enterContext(Site())
        site.run("pub", "log", "before")
        self.open(site)
        self.see("#tail", "before")
        tab = self.browser.current_window_handle
        self.browser.switch_to.new_window("tab")
        try:
            wait_for(lambda: not site.status()["readers"], site.status)
            site.run("pub", "log", stdin="meanwhile\n" * 50)
        finally:
            self.browser.close()
            self.browser.switch_to.window(tab)
        wait_for(lambda: len(self.find("#tail li")) == 51, lambda: self.text("#tail"))

    def test_types_are_found_by_regex_and_a_lost_ring_is_unhealthy(self):
        site = self.enterContext(Site())
        lines = (json.dumps({"type": f"t{n:03}", "text": ""}) for n in range(150))
        site.run("pub", "--format=jsonl", stdin="\n".join(lines))
        self.open(site)
        self.see("#types", "These are the first 100")
        self.type("#types-match", "(")
        self.see("#types", "unclosed group")
        self.type("#types-match", "149+")
        self.see("#types tbody tr", "t149")
        Path(site.env["RINGBUS_DIR"], "main.ring").unlink()
        self.see("#heading", "unhealthy")
        self.see("#problem", "main.ring")

    def test_what_users_write_stays_text(self):
        site = self.enterContext(Site())
        markup = "<img/src=x/onerror=alert(1)>"
        site.spawn("tail", name="<img src=x>")
        site.run("pub", markup, f"{markup}\n\u202e", "--prop", f"key={markup}")
        site.run("subscriber", "add", "pager", "<img>")
        site.run("channel", "create", "copy", "--size", "64KiB")
        site.run("join", "add", "main", "copy", "<img>")
        wait_for(lambda: site.status()["readers"], site.status)
        self.open(site)
        self.see("#tail", f'{markup} [key="{markup}"] {markup}\\n\\u{{202e}}')
        self.see("#types", markup)
        self.see("#readers", "<img src=x>")
        self.see("#subscribers", "<img>")
        self.see("#joins", "<img>")
        self.assertEqual(self.find("main img"), [])

    def test_the_tail_follows_its_regex_and_tells_what_it_skips(self):
        site = self.enterContext(Site("4MiB"))
        site.run("pub", "pick.PAS", "first pick")
        site.run("pub", "log", "chatter")
        self.open(site)
        self.see("#tail", "chatter")
        self.type("#tail-match", "(")
        self.see("#tail-state", "unclosed group")
        self.type("#tail-match", "^p+ick")
        self.see("#tail", "first pick")
        self.assertNotIn("chatter", self.text("#tail"))
        site.run("pub", "pick.PAS", stdin="flood\n" * 20_000 + "last pick\n")
        self.see("#tail", "last pick")
        self.see("#tail-state", "Live")
        self.see("#tail", "This page skipped")
        self.assertLessEqual(len(self.find("#tail li")), 250)

    def test_it_says_that_the_server_is_away_and_then_goes_on(self):
        site = self.enterContext(Site())
        site.run("pub", "log", "before")
        self.open(site)
        self.see("#tail", "before")
        site.server.kill()
        site.server.wait()
        self.see("#outage", "does not answer")
        site.serve()
        site.run("pub", "log", "after")
        self.see("#tail", "after")
        self.assertEqual(self.text("#outage"), "")
        self.assertEqual(self.text("#tail").count("before"), 1)

    def test_it_asks_for_a_token_and_says_what_that_may_not_see(self):
        token = "only-picks-0123456789"
        rule = f'[[access]]\ntoken = "{token}"\nrights = ["read"]\ntypes = "pick"'
        site = self.enterContext(Site(config=rule))
        site.run("pub", "log", "secret")
        site.run("pub", "pick", "allowed")
        self.open(site)
        self.see("#connection", "Needs a token")
        self.type("#token-text", token, Keys.ENTER)
        self.see("#tail", "allowed")
        self.see("#readers", "You may not see this")
        self.assertNotIn("secret", self.text("body"))

    def test_a_page_from_another_origin_can_neither_read_nor_publish(self):
        site = self.enterContext(Site())
        site.run("pub", "log", "secret")
        foreign = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), BlankPage))
        threading.Thread(target=foreign.serve_forever).start()
        self.addCleanup(foreign.shutdown)
        attempts = """
            const [url, done] = arguments;
            const post = { method: "POST", mode: "no-cors", body: "hello" };
            Promise.allSettled([
                fetch(`${url}?follow=false`).then((reply) => reply.text()),
                fetch(`${url}?type=posted`, post).then(() => ""),
            ]).then(([read]) => done(read.value ?? "refused"));
        """
        url = site.url + "api/channels/main/messages"
        self.browser.get(f"http://127.0.0.1:{foreign.server_port}/")
        self.assertEqual(self.browser.execute_async_script(attempts, url), "refused")
        self.assertEqual(site.status()["messages"], 1)
        # The same script works from the server's own page.
        self.browser.get(site.url)
        self.assertIn("secret", self.browser.execute_async_script(attempts, url))
        self.assertEqual(site.status()["messages"], 2)
