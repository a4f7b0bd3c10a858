"""A tenant's CallHttp and WriteToHttp reach only what an `http` connection allows."""

import json
from typing import Any

from server.hosted import ServerTest, create, log_of
from support.client import Reply as ApiReply
from support.watching import sink, step
from support.web_service import Reply, Request, WebService, redirect
from web.calling import calling, numbered

TOKEN = "token-of-the-operator"


class HttpConnections(ServerTest):
    def setUp(self) -> None:
        super().setUp()
        self.service = self.enterContext(WebService(lambda request: Reply(request.headers["Authorization"])))
        self.api = self.service.url + "/v1"

    def try_grant(self, allow: str, settings: dict[str, str], **more: Any) -> ApiReply:
        connection = {"type": "http", "allow": [allow], "settings": settings} | more
        return self.admin.send(f"PUT /v1/admin/tenants/{self.tenant.name}/connections/api", connection)

    def grant(self, allow: str, settings: dict[str, str], **more: Any) -> None:
        reply = self.try_grant(allow, settings, **more)
        self.assertEqual(reply.status, 200, reply.body)

    def test_the_connection_adds_credentials_that_the_tenant_never_sees(self) -> None:
        self.grant(self.api, {"token": TOKEN, "header.X-Partner": "partner-of-the-operator"})
        job = self.tenant.run(calling(create(numbered(2)), url=self.api + "/{n}", method="POST"))
        self.assertEqual([row["reply"] for row in self.tenant.rows(job, "out")], ["***"] * 2)
        sent = {(each.headers["Authorization"], each.headers["X-Partner"]) for each in self.service.requests}
        self.assertEqual(sent, {(f"Bearer {TOKEN}", "partner-of-the-operator")})
        self.assertNotIn(TOKEN, json.dumps([self.tenant.job(job), log_of(self.tenant, job)]))

    def test_a_pipeline_is_refused_what_is_not_granted(self) -> None:
        self.assert_invalid(calling(create(), url=self.api), f"no connection allows a GET to {self.api}")
        self.grant(self.api, {"token": TOKEN}, read_only=True)
        for url in ("/v1-admin", "/v1/../admin", "/v1/..%2Fadmin", "/{n}"):
            self.assert_invalid(calling(create(), url=self.service.url + url), "no connection allows a GET")
        self.assert_invalid(calling(create(), "WriteToHttp", url=self.api), "no connection allows a POST")
        self.assert_invalid(calling(create(), url=self.api, token="own"), "already sets the header `Authorization`")
        override = {"X-HTTP-Method-Override": "DELETE"}
        self.assert_invalid(calling(create(), url=self.api, headers=override), "cannot be set on a server")
        self.assertEqual(self.service.requests, [])

    def test_each_row_and_each_redirect_is_checked(self) -> None:
        other = self.enterContext(WebService(lambda _: Reply("other")))
        places = {
            "inside": "/v1/there",
            "beside": "/admin",
            "listed": other.url + "/cdn/a",
            "unlisted": other.url + "/a",
        }

        def answer(request: Request) -> Reply:
            return redirect(places[request.last_name]) if request.last_name in places else Reply("home")

        self.service.answer = answer
        self.grant(self.api, {"token": TOKEN, "redirects": other.url + "/cdn"})
        job = self.tenant.run(calling(create({"to": to} for to in [*places, "%2e%2e"]), url=self.api + "/{to}"))
        self.assertEqual(
            {row["to"]: row["reply"] for row in self.tenant.rows(job, "out")}, {"inside": "home", "listed": "other"}
        )
        letters = {letter["element"]["to"]: letter["msg"] for letter in self.tenant.rows(job, "dead")}
        self.assertCountEqual(letters, ["beside", "unlisted", "%2e%2e"])
        for message in letters.values():
            self.assertIn("the connection does not allow", message)
        self.assertEqual([(each.path, each.headers["Authorization"]) for each in other.requests], [("/cdn/a", None)])
        self.assertEqual(self.service.paths(), sorted(f"/v1/{name}" for name in [*places, "there"]))

    def test_a_name_must_resolve_to_an_address_that_is_allowed(self) -> None:
        url = f"http://localhost:{self.service.port}"
        pipeline = [create(), step("CallHttp", "Call", "Read", url=url), sink("Call")]
        self.grant(url, {"addresses": "127.9.0.0/16"})
        job = self.tenant.submit(pipeline)
        self.tenant.wait(job, "failed")
        self.assertIn(
            "localhost leads to an address that the connection does not allow", str(self.tenant.job(job)["error"])
        )
        self.assertEqual(self.service.requests, [])
        self.grant(url, {})
        self.assertEqual(len(self.tenant.rows(self.tenant.run(pipeline))), 1)

    def test_a_connection_that_makes_no_sense_is_refused(self) -> None:
        for allow, settings, words in [
            ("api.example", {}, "is not a URL such as"),
            (self.api + "/*", {}, "is not a URL such as"),
            (self.api, {"tokn": "a"}, "`tokn` is not one of"),
            (self.api, {"username": "a"}, "a `username` with a `password`"),
            (self.api, {"header.Host": "a"}, "cannot be set"),
            (self.api, {"addresses": "inside"}, "is not a range"),
        ]:
            self.assert_refused(self.try_grant(allow, settings), 400, "bad_request", words)
