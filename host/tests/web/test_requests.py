"""What is sent for a row, and what becomes of the reply."""

import base64
import json
from typing import Any
from urllib.parse import parse_qsl, unquote

import pytest

from shipping.web_server import certify
from support.watching import step
from support.web_service import Reply, Request, WebService, redirect
from web.calling import TOKEN, CallTest, calling, echo_number, numbered


class Requests(CallTest):
    @pytest.mark.quick
    def test_a_rows_text_fills_only_its_own_place_in_the_url(self) -> None:
        service = self.serve()
        sent = [
            "a/b",
            "a?b=c&d",
            "#x",
            "@host",
            "a b\r\nX-New: 1",
            "%2e%2e",
            "é…",
            "...",
            "a..b",
            "//a",
            "{id}",
            "a\\b",
        ]
        refused = ["..", ".", "", "../admin", "a/../../b", "..\\admin", "..;", "/", None, "x" * 20_000]
        self.call([{"id": text} for text in sent + refused], url=service.url + "/users/{id}/card?of={id}&v=1")
        found = []
        for request in service.requests:
            path, _, query = request.path.partition("?")
            root, users, name, card = path.split("/")
            self.assertEqual((root, users, card), ("", "users", "card"))
            self.assertEqual(parse_qsl(query), [("of", unquote(name)), ("v", "1")])
            self.assertNotIn("X-New", request.headers)
            found.append(unquote(name))
        self.assertCountEqual(found, sent)
        self.assertEqual(
            {id: letter["kind"] for id, letter in self.letters("id").items()}, dict.fromkeys(refused, "invalid")
        )

    def test_bodies(self) -> None:
        row = {"n": 1, "text": "é\n", "more": {"a": [1]}}
        cases: list[tuple[dict[str, Any], str, str | None, str]] = [
            ({"method": "put"}, "PUT", "application/json", '{"n":1,"text":"é\\n","more":{"a":[1]}}'),
            ({"body": "more"}, "POST", "application/json", '{"a":[1]}'),
            (
                {"body": ["text", "n"], "body_format": "json_lines"},
                "POST",
                "application/x-ndjson",
                '{"text":"é\\n","n":1}\n',
            ),
            (
                {"body": "text", "body_format": "raw", "headers": {"Content-Type": "text/csv"}},
                "POST",
                "text/csv",
                "é\n",
            ),
            ({"method": "DELETE"}, "DELETE", None, ""),
        ]
        for config, method, content_type, body in cases:
            with self.subTest(config):
                service = self.serve()
                self.call([row], url=service.url, **config)
                [request] = service.requests
                found = (request.method, request.headers.get_all("Content-Type", [None]), request.body.decode())
                self.assertEqual(found, (method, [content_type], body))

    @pytest.mark.quick
    def test_each_failed_call_is_one_dead_letter(self) -> None:
        replies = [
            Reply(b'\xef\xbb\xbf{"tier": "gold", "since": "2026-01-31", "other": 1}\r\n'),
            Reply(status=204),
            Reply(status=410),
            Reply({"error": "no such user"}, 404),
            Reply(status=500),
            Reply(b"<html>"),
            Reply({"since": "never"}),
            Reply({"tier": "x" * 2000}),
            Reply({"tier": "x" * 2000}, headers={"Connection": "close"}),
            None,
        ]
        service = self.serve(lambda request: replies[int(request.last_name)])
        schema = {"tier": "string", "since": "date"}
        self.call(numbered(10), url=service.url + "/{n}", schema=schema, null_on=410, max_reply="1KiB", retries=1)
        self.assertEqual(self.replies(), {0: {"tier": "gold", "since": "2026-01-31"}, 1: None, 2: None})
        letters = self.letters()
        kinds = [(letters[n]["kind"], letters[n].get("class")) for n in range(3, 10)]
        others = [(kind, None) for kind in ("parse", "parse", "output", "output", "error")]
        self.assertEqual(kinds, [("rejected", "404"), ("rejected", "500"), *others])
        self.assertEqual(letters[3]["msg"], 'the service answered 404 Not Found: {"error": "no such user"}')
        self.assertEqual(service.paths(), sorted(f"/{n}" for n in [*range(10), 4, 9]))

    def test_without_error_handling_a_failed_call_ends_the_job(self) -> None:
        service = self.serve(lambda _: Reply(status=404))
        pipeline = [step("Create", "Read", elements=numbered(1)), step("CallHttp", "Call", "Read", url=service.url)]
        self.assertIn("a row failed (rejected): the service answered 404", self.start(pipeline).wait(1).stderr)

    def test_a_call_that_passes_its_timeout(self) -> None:
        def answer(request: Request) -> Reply:
            if request.last_name == "1":
                self.hang()
            return Reply(b"plain text")

        self.call(numbered(2), url=self.serve(answer).url + "/{n}", timeout="2s", retries=0, reply_format="text")
        self.assertEqual((self.replies(), self.letters()[1]["kind"]), ({0: "plain text"}, "timeout"))

    def test_a_certificate_must_be_trusted(self) -> None:
        certificate = certify(self.folder)
        service = self.enterContext(WebService(echo_number, certificate))
        pipeline = calling(step("Create", "Read", elements=numbered(2)), url=service.url + "/{n}")
        self.assertIn(f"cannot trust {service.url}", self.start(pipeline).wait(1).stderr)
        self.start(pipeline, environment={"SSL_CERT_FILE": str(certificate)}).wait()
        self.assertEqual(self.replies(), {0: 0, 1: 1})


class Credentials(CallTest):
    def test_each_kind_is_sent(self) -> None:
        service = self.serve()
        secret = {"secret": "TOKEN"}
        self.call(numbered(1), url=service.url + "?a=1", token=secret, headers={"X-Key": secret}, query={"key": secret})
        self.call(numbered(1), url=service.url, username="me", password=secret)
        first, second = service.requests
        self.assertEqual((first.headers["Authorization"], first.headers["X-Key"]), (f"Bearer {TOKEN}", TOKEN))
        self.assertEqual(parse_qsl(first.path.removeprefix("/?")), [("a", "1"), ("key", TOKEN)])
        self.assertEqual(second.headers["Authorization"], "Basic " + base64.b64encode(f"me:{TOKEN}".encode()).decode())

    @pytest.mark.quick
    def test_none_comes_back_in_a_reply_a_dead_letter_or_the_log(self) -> None:
        def answer(request: Request) -> Reply:
            seen = [request.path, request.headers["Authorization"].split()[1]]
            body = json.dumps(seen).replace("/", "\\/").encode()
            return Reply(body, 200 if request.path.startswith("/0") else 403)

        url = self.serve(answer).url + "/{n}"
        job = self.call(numbered(2), url=url, token={"secret": "TOKEN"}, query={"key": {"secret": "TOKEN"}})
        self.assertEqual(self.replies(), {0: ["/0?key=***", "***"]})
        self.assertIn("key=***", self.letters()[1]["msg"])
        self.assertNotIn("t0ken", json.dumps([self.rows("dead"), self.report(), job.stderr]))

    def test_no_part_of_a_secret_url_comes_back_in_a_dead_letter(self) -> None:
        service = self.serve(lambda request: Reply(f"cannot get {request.path.replace('?', ' with ')}", 404))
        pipeline = calling(step("Create", "Read", elements=numbered(1)), url={"secret": "URL"})
        for rest in ("/hooks/path-t0ken/{n}?app=query-t0ken&n={n}", "/hooks/path-t0ken?app=query-t0ken"):
            self.start(pipeline, environment={"URL": service.url + rest}).wait()
            self.assertIn("cannot get ***", self.letters()[0]["msg"])
            self.assertNotIn("t0ken", self.letters()[0]["msg"])

    @pytest.mark.quick
    def test_none_follows_a_redirect_to_another_origin(self) -> None:
        other = self.serve(lambda request: redirect(home.url + "/back") if request.path == "/on" else Reply("other"))

        def answer(request: Request) -> Reply:
            places = {
                "/0": "/moved",
                "/1": other.url + "/there",
                "/2": other.url + "/on",
                "/3": f"{other.url}/?key={request.headers['X-Key']}",
                "/4": "/4",
                "/5": "ftp://127.0.0.1/",
            }
            return redirect(places[request.path]) if request.path in places else Reply("home")

        home = self.serve(answer)
        self.call(numbered(6), url=home.url + "/{n}", token={"secret": "TOKEN"}, headers={"X-Key": {"secret": "TOKEN"}})
        self.assertEqual(self.replies(), {0: "home", 1: "other", 2: "home"})
        self.assertEqual({n: letter["class"] for n, letter in self.letters().items()}, {3: "302", 4: "302", 5: "302"})
        self.assertEqual(other.paths(), ["/on", "/there"])
        for request in home.requests + other.requests:
            is_trusted = request in home.requests and request.path != "/back"
            self.assertEqual(["X-Key" in request.headers, "Authorization" in request.headers], [is_trusted] * 2)

    def test_refused_ones_end_the_job_and_bury_no_row(self) -> None:
        refusing = self.serve(lambda _: Reply(TOKEN, 401))
        job = self.begin(numbered(3), url=refusing.url, token={"secret": "TOKEN"}).wait(1)
        self.assertIn('the credentials are refused: the service answered 401 Unauthorized: "***"', job.stderr)
        self.assertEqual(self.names("dead*"), [])
        # Another origin has not seen them.
        self.call(numbered(1), url=self.serve(lambda _: redirect(refusing.url)).url)
        self.assertEqual(self.letters()[0]["class"], "401")

    def test_a_write_follows_only_a_redirect_that_keeps_its_body(self) -> None:
        service = self.serve(
            lambda request: Reply() if request.path == "/to" else redirect("/to", int(request.last_name))
        )
        self.call([{"n": 307}, {"n": 302}], kind="WriteToHttp", url=service.url + "/{n}")
        self.assertEqual((self.values(), list(self.letters())), ([307], [302]))
        self.assertEqual([request.json for request in service.requests if request.path == "/to"], [{"n": 307}])
