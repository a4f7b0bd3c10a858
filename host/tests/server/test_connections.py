"""A pipeline reaches only the systems that the operator has granted, and only their granted parts."""

import json
from contextlib import closing
from typing import Any

from server import canary
from server.hosted import ServerTest, copy, create, drain, log_of, until_read
from server.small_s3 import ACCESS_KEY, SECRET_KEY, SmallS3
from support import broker
from support.client import Reply
from support.running import until
from support.watching import Transform, sink, step


class ConnectionTest(ServerTest):
    def setUp(self) -> None:
        super().setUp()
        self.port = self.enterContext(closing(canary.Port()))
        self.connections = f"/v1/admin/tenants/{self.tenant.name}/connections"

    def tearDown(self) -> None:
        self.assertFalse(self.port.was_contacted())

    def grant(self, name: str, kind: str, allow: list[str], settings: dict[str, str], **more: Any) -> Any:
        return self.admin.ask(
            f"PUT {self.connections}/{name}", {"type": kind, "allow": allow, "settings": settings} | more
        )


class Buckets(ConnectionTest):
    def setUp(self) -> None:
        super().setUp()
        self.s3 = self.enterContext(closing(SmallS3()))
        self.s3.objects |= {f"{place}/a": place.encode() for place in ("lake/ours", "lake/ours-not", "lake/theirs")}
        self.granted = self.grant("lake", "s3", ["s3://lake/ours"], self.s3.settings)

    def test_it_reads_and_writes_under_its_prefix(self) -> None:
        for path in ("s3://lake/ours/a", "s3://lake/ours/*", "s3://lake/ours/**", "s3://lake/ours/"):
            self.assertEqual(self.tenant.rows(self.tenant.run(copy(path))), [{"line": "lake/ours"}], path)
        self.tenant.run([create(), sink("Read", "s3://lake/ours/made", connection="lake")])
        self.assertEqual(self.s3.objects["lake/ours/made-00000-of-00001"], b'{"n":1}\n')
        self.assertEqual([name for name in self.s3.asked if not name.startswith("lake/ours/")], [])

    def test_a_partition_stays_in_its_table(self) -> None:
        rows = create([{"k": "../../theirs", "n": 1}])
        job = self.tenant.run([rows, *(sink("Read", path, partition_by="k") for path in ("s3://lake/ours/t", "t"))])
        name = "t/k=..%2F..%2Ftheirs/part-00000-of-00001.json"
        self.assertEqual(self.s3.objects[f"lake/ours/{name}"], b'{"n":1}\n')
        self.assertEqual(self.tenant.rows(job, name), [{"n": 1}])

    def test_nothing_beside_its_prefix(self) -> None:
        places = ["lake/theirs/a", "lake/ours-not/a", "lake/ours*/a", "lake/*/a", "lake/ours", "lake", "pond/ours/a"]
        paths = [f"s3://{place}" for place in (*places, "lake/ours/../theirs/a", "lake/ours/..\\theirs\\a")]
        for path in paths:
            with self.subTest(path):
                self.assert_invalid(copy(path), f"no connection allows reading {path}")
                self.assert_invalid(copy(path, connection="lake"), "the connection `lake` does not allow reading")
                self.assert_invalid([create(), sink("Read", path)], f"no connection allows writing {path}")
        match = step("MatchAll", "Match", "Read", error_handling={"output": "bad"})
        job = self.tenant.run([create(paths), match, sink("Match.bad")])
        self.assertCountEqual(
            [row["msg"] for row in self.tenant.rows(job)], [f"no connection allows reading {path}" for path in paths]
        )
        self.assertEqual(self.s3.asked, [])

    def test_paths_that_come_from_rows(self) -> None:
        job = self.tenant.run([create(["s3://lake/ours/*"]), step("MatchAll", "Match", "Read"), sink("Match")])
        self.assertEqual([row["path"] for row in self.tenant.rows(job)], ["s3://lake/ours/a"])
        self.assert_invalid([create(["a"]), step("MatchAll", "Match", "Read", connection="lak")], "mean `lake`?")

    def test_escaped_dots_stay_within_it(self) -> None:
        self.assert_invalid(copy("s3://lake/ours/%2e%2e/theirs/a"), "no file matches")
        self.assertEqual({name.rstrip("/") for name in self.s3.asked}, {"lake/ours/%2e%2e/theirs/a"})

    def test_a_pipeline_cannot_set_the_address(self) -> None:
        options = self.s3.settings | {"endpoint": f"http://{self.port.address}"}
        match = step("MatchAll", "Match", "Read", storage_options=options)
        for pipeline in (
            copy("s3://lake/ours/a", storage_options=options),
            [create(), sink("Read", "s3://lake/ours/made", storage_options=options)],
            [create(["s3://lake/ours/a"]), match],
        ):
            self.assert_invalid(pipeline, "`storage_options` cannot be set on a server")

    def test_nor_take_another_tenants_connection(self) -> None:
        theirs = {"type": "s3", "allow": ["s3://lake/theirs"], "settings": self.s3.settings}
        self.admin.ask(f"PUT /v1/admin/tenants/{self.new_tenant().name}/connections/theirs", theirs)
        self.assert_invalid(copy("s3://lake/theirs/a", connection="theirs"), "there is no connection `theirs`")
        self.assertEqual(self.s3.asked, [])

    def test_read_only_and_the_choice_among_several(self) -> None:
        self.grant("all", "s3", ["s3://lake"], self.s3.settings, read_only=True)
        self.assertEqual(self.tenant.rows(self.tenant.run(copy("s3://lake/theirs/a"))), [{"line": "lake/theirs"}])
        self.assert_invalid([create(), sink("Read", "s3://lake/theirs/made")], "no connection allows writing")
        self.assert_invalid(copy("s3://lake/ours/a"), "several connections allow")

    def test_no_route_gives_the_settings(self) -> None:
        shown = {"name": "lake", "type": "s3", "allow": ["s3://lake/ours"], "read_only": False}
        found = [[self.granted], self.tenant.items("/v1/connections"), self.admin.items(self.connections)]
        self.assertEqual(found, [[shown]] * 3)

    def test_an_error_that_quotes_the_keys_is_masked(self) -> None:
        self.s3.refusal = f"refused {ACCESS_KEY} with {SECRET_KEY}"
        refusal = self.assert_invalid(copy("s3://lake/ours/*"), "refused *** with ***")
        failed = self.tenant.wait(self.tenant.submit([create(), sink("Read", "s3://lake/ours/made")]), "failed")
        self.assertIn("refused *** with ***", failed["error"]["detail"])
        match = step("MatchAll", "Match", "Read", error_handling={"output": "bad"})
        job = self.tenant.run([create(["s3://lake/ours/*"]), match, sink("Match.bad")])
        letters = [*self.tenant.items(f"/v1/jobs/{job}/dead-letters"), *self.tenant.rows(job)]
        self.assertEqual(["refused *** with ***" in letter["msg"] for letter in letters], [True, True])
        seen = [refusal.body, failed, log_of(self.tenant, failed["id"]), letters, self.server.stderr]
        self.assertNotIn("the-operators-key", repr(seen))

    def test_a_grant_must_be_sound(self) -> None:
        def put(kind: str, allow: list[str], settings: dict[str, str]) -> Reply:
            return self.admin.send(f"PUT {self.connections}/new", {"type": kind, "allow": allow, "settings": settings})

        kafka = {"bootstrap.servers": self.port.address}
        for reply, words in [
            (put("s3", [], self.s3.settings), "`allow` needs a URL"),
            (put("s3", ["s3://"], self.s3.settings), "is not a URL such as"),
            (put("s3", ["s3://lake/*"], self.s3.settings), "with no wildcard"),
            (put("s3", ["s3://lake"], self.s3.settings | {"colour": "red"}), "no storage option `colour`"),
            # It would be read from the operator's home folder.
            (put("s3", ["s3://lake"], self.s3.settings | {"profile": "default"}), "no storage option `profile`"),
            (put("kafka", ["a*b"], kafka), "is not a topic"),
            (put("kafka", ["a"], {}), "`bootstrap.servers` is needed"),
            (put("kafka", ["a"], kafka | {"colour": "red"}), "Kafka's client refuses this"),
        ]:
            self.assert_refused(reply, 400, "bad_request", words)
        self.assertEqual([each["name"] for each in self.tenant.items("/v1/connections")], ["lake"])


def consume(topic: str, **config: Any) -> Transform:
    config = {"topic": topic, "format": "STRING", "auto_offset_reset_config": "earliest"} | config
    return step("ReadFromKafka", "Read", **config)


def produce(topic: str, **config: Any) -> Transform:
    return step("WriteToKafka", "Write", "Read", topic=topic, format="JSON", **config)


class KafkaRefusals(ConnectionTest):
    """The granted cluster is the canary too, since a refused pipeline must not get that far."""

    def setUp(self) -> None:
        super().setUp()
        settings = {"bootstrap.servers": self.port.address, "schema.registry.url": f"http://{self.port.address}"}
        self.grant("events", "kafka", ["ours", "team.*"], settings)
        self.grant("news", "kafka", ["news"], settings, read_only=True)

    def test_other_topics(self) -> None:
        for topic in ("theirs", "ours2", "team", "OURS"):
            self.assert_invalid([consume(topic)], f"no connection allows reading the topic `{topic}`")
            self.assert_invalid([create(), produce(topic)], f"no connection allows writing the topic `{topic}`")
        for topic in ("^.*", "team.*", "team.a,theirs"):
            self.assert_invalid([consume(topic)], "expected a topic's name")
        self.assert_invalid([create(), produce("news")], "no connection allows writing the topic `news`")

    def test_other_servers(self) -> None:
        with closing(canary.Port()) as other:
            for servers in (other.address, f"{self.port.address},{other.address}", [self.port.address, other.address]):
                self.assert_invalid([consume("ours", bootstrap_servers=servers)], "no connection allows reading")
                self.assert_invalid(
                    [create(), produce("ours", bootstrap_servers=servers)], "no connection allows writing"
                )
            self.assertFalse(other.was_contacted())

    def test_other_schemas(self) -> None:
        registry = {"confluent_schema_registry_url": f"http://{self.port.address}"}
        self.assert_invalid([consume("ours", format="AVRO", **registry)], "cannot be set on a server")
        subject = {"confluent_schema_registry_subject": "theirs-value"}
        self.assert_invalid([consume("ours", format="AVRO", **subject)], "the subject must be `ours-value`")

    def test_settings_of_the_client(self) -> None:
        absent = str(self.server.folder / "absent")
        settings = {
            **dict.fromkeys(["bootstrap.servers", "metadata.broker.list"], self.port.address),
            **dict.fromkeys(["ssl.ca.location", "ssl.key.location", "plugin.library.paths"], absent),
            **dict.fromkeys(["sasl.kerberos.kinit.cmd", "ssl.engine.location"], absent),
            **dict.fromkeys(["sasl.username", "transactional.id", "group.instance.id", "client.id"], "theirs"),
            "sasl.oauthbearer.token.endpoint.url": f"http://{self.port.address}",
            "security.protocol": "PLAINTEXT",
            "debug": "conf",
        }
        for key, value in settings.items():
            with self.subTest(key):
                words = f"`{key}` cannot be set on a server"
                self.assert_invalid([consume("ours", consumer_config={key: value})], words)
                self.assert_invalid([create(), produce("ours", producer_config_updates={key: value})], words)


class Kafka(ConnectionTest):
    def setUp(self) -> None:
        super().setUp()
        self.broker = broker.shared()
        self.source, self.target = (self.broker.create_topic(stem) for stem in ("in", "out"))
        self.settings = {"bootstrap.servers": self.broker.servers}
        self.grant("events", "kafka", [self.source, "cofferdam-out-*"], self.settings)
        self.broker.produce(self.source, [b"a", b"b"])

    def test_it_copies_between_granted_topics_in_a_group_of_its_own(self) -> None:
        job = self.tenant.submit([consume(self.source, consumer_config={"group.id": "readers"}), produce(self.target)])
        until_read(self.tenant, job, 2)
        drain(self.tenant, job)
        self.assertEqual(
            [json.loads(each.value) for each in self.broker.read(self.target)], [{"payload": "a"}, {"payload": "b"}]
        )
        until(lambda: self.broker.group_offsets(f"{self.tenant.name}.readers") == {0: 2}, "the group had its offset")

    def test_a_running_job_loses_what_is_taken_back(self) -> None:
        job = self.tenant.submit([consume(self.source), sink("Read")])
        until_read(self.tenant, job, 2)
        self.admin.ask(f"DELETE {self.connections}/events")
        self.assertIn("no connection allows reading", self.tenant.wait(job, "failed")["error"]["message"])
        self.broker.produce(self.source, [b"c"])
        self.grant("events", "kafka", [self.source], self.settings)
        self.tenant.ask(f"POST /v1/jobs/{job}/update", {})
        until_read(self.tenant, job, 3)
        self.grant("events", "kafka", [self.target], self.settings)
        self.assertIn("no connection allows reading", self.tenant.wait(job, "failed")["error"]["message"])
        self.assertCountEqual([row["payload"] for row in self.tenant.rows(job)], "abc")

    def test_a_missing_topic_names_no_other(self) -> None:
        self.grant("events", "kafka", [f"{self.source}x"], self.settings | {"allow.auto.create.topics": "false"})
        error = self.tenant.wait(self.tenant.submit([consume(f"{self.source}x"), sink("Read")]), "failed")["error"]
        self.assertIn("Kafka has no topic", error["message"])
        self.assertNotIn("did you mean", error["detail"])
