"""How a job signs in to a REST catalog. Mocks judge the tokens and signatures, since SeaweedFS does not."""

import hashlib
import re
from typing import Any
from urllib.parse import parse_qs

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from pyiceberg import types as t
from pyiceberg.schema import Schema

from iceberg.lakes import FolderLake, LakeTest, append, numbers, s3_properties, shared_rest
from iceberg.proxy import Proxy, Reply, Request
from support import seaweed
from support.watching import sink

NO_MACHINE = {"AWS_EC2_METADATA_DISABLED": "true"}


class SigningIn(LakeTest):
    def new_lake(self) -> FolderLake:
        return FolderLake(f"s3://{seaweed.BUCKET}/lake", **s3_properties(seaweed.shared()))

    def setUp(self) -> None:
        super().setUp()
        self.name = self.name.replace(".", ".inner.")
        append(self.lake.create(self.name, Schema(t.NestedField(1, "n", t.LongType()))), numbers([1]))
        self.mock, self.tokens = Proxy(), 0
        self.mock.script = self.answer
        self.addCleanup(self.mock.close)

    def answer(self, request: Request) -> Reply:
        if request.path == "/api/v1/oauth/tokens":
            if parse_qs(request.body.decode())["client_secret"] != ["s3cret-value"]:
                return 401, {"error": "invalid_client", "error_description": request.body.decode()}
            self.tokens += 1
            return 200, {"access_token": f"token-{self.tokens}", "expires_in": 3600}
        # The first token has expired by the second request.
        valid = "Bearer token-1" if "/config" in request.path and self.tokens == 1 else "Bearer token-2"
        if request.headers["Authorization"] != valid:
            return 401, {"error": {"message": f"no entry for {request.headers['Authorization']}"}}
        if request.path == "/api/v1/config?warehouse=sales":
            return 200, {"defaults": {}, "overrides": {"prefix": "a%2Fb/c"}}
        assert request.path == f"/api/v1/a%2Fb/c/namespaces/{self.name.split('.')[0]}%1Finner/tables/t"
        table = self.lake.table(self.name)
        vended = {"prefix": f"s3://{seaweed.BUCKET}", "config": s3_properties(seaweed.shared())}
        metadata = table.metadata.model_dump(mode="json", by_alias=True, exclude_none=True)
        return 200, {
            "metadata-location": table.metadata_location,
            "metadata": metadata,
            "storage-credentials": [vended],
        }

    def run_with(self, secret: str, code: int = 0, /, **properties: Any) -> str:
        catalog = {"type": "rest", "uri": f"{self.mock.url}/api/", "warehouse": "sales"} | properties
        pipeline = [self.reader(catalog_properties=catalog), sink("Read")]
        return self.start(pipeline, environment=NO_MACHINE | {"SECRET": secret}).wait(code).stderr

    def test_a_token_with_the_catalog_s_credentials_for_storage(self) -> None:
        self.run_with("token-2", token={"secret": "SECRET"}, **{"header.X-Team": "blue"})
        self.assertEqual(self.rows("out"), numbers([1]))
        self.assertEqual({request.headers["X-Team"] for request in self.mock.requests}, {"blue"})

    def test_client_credentials_get_another_token_when_one_is_refused(self) -> None:
        self.run_with("me:s3cret-value", credential={"secret": "SECRET"}, scope="PRINCIPAL_ROLE:ALL")
        self.assertEqual((self.rows("out"), self.tokens), (numbers([1]), 2))
        form = parse_qs(self.mock.requests[0].body.decode())
        self.assertEqual((form["client_id"], form["scope"]), (["me"], ["PRINCIPAL_ROLE:ALL"]))

    def test_a_refusal_shows_no_secret(self) -> None:
        for key, secret in (("token", "wrong-value"), ("credential", "me:wrong-value+/=")):
            said = self.run_with(secret, 2, **{key: {"secret": "SECRET"}})
            self.assertIn("401", said)
            self.assertNotIn("wrong-value", said)

    def test_a_refusal_shows_no_header_that_is_named_as_a_credential(self) -> None:
        self.mock.script = lambda request: (401, {"error": f"no entry for {request.headers['X-Auth']}"})
        self.assertIn("no entry for ***", self.run_with("", 2, **{"header.X-Auth": "wrong-value"}))

    def test_credentials_for_storage_are_renewed_when_they_are_due(self) -> None:
        """The first ones are wrong, and have expired by the time that they are given."""
        offers = [{"s3.secret-access-key": "expired", "s3.session-token-expires-at-ms": "1"}]

        def script(request: Request) -> Reply:
            reply = self.answer(request)
            if reply and offers and "storage-credentials" in reply[1]:
                reply[1]["storage-credentials"][0]["config"] |= offers.pop()
            return reply

        self.mock.script = script
        self.run_with("token-2", token={"secret": "SECRET"})
        self.assertEqual(self.rows("out"), numbers([1]))
        self.assertEqual(sum("/tables/" in request.path for request in self.mock.requests), 2)

    def test_the_environment_s_keys_do_not_sign_for_another_s_catalog(self) -> None:
        signing = {"rest.sigv4-enabled": "true", "rest.signing-region": "us-east-1"}
        self.assertIn("SigV4 needs `rest.access-key-id`", self.run_with("", 2, **signing))
        self.assertEqual(self.mock.requests, [])

    def test_signatures_are_those_that_botocore_makes(self) -> None:
        lake, proxy = shared_rest(), Proxy(seaweed.shared().catalog_port)
        self.addCleanup(proxy.close)
        keys = {"rest.access-key-id": "id", "rest.secret-access-key": "key-value", "rest.session-token": "session"}
        catalog = lake.settings | keys | {"uri": proxy.url, "rest.signing-name": "glue"}
        proxy.script = lambda request: (404, {}) if "%1F" in request.path else proxy.forward(request)
        self.start([self.source(numbers([1])), self.writer(catalog_properties=catalog)]).wait(1)
        self.assertEqual({request.method for request in proxy.requests}, {"GET", "POST"})
        signer = SigV4Auth(Credentials("id", "key-value", "session"), "glue", seaweed.REGION)
        for request in proxy.requests:
            fields = dict(re.findall(r"(\w+)=([^, ]+)", request.headers["Authorization"]))
            headers = {name: request.headers[name] for name in fields["SignedHeaders"].split(";")}
            self.assertEqual(headers["x-amz-content-sha256"], hashlib.sha256(request.body).hexdigest())
            again = AWSRequest(request.method, proxy.url + request.path, headers, request.body)
            again.context["timestamp"] = headers["x-amz-date"]
            text = signer.string_to_sign(again, signer.canonical_request(again))
            self.assertEqual(fields["Signature"], signer.signature(text, again), request.path)
