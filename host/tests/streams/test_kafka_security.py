"""Signing in to Apache Kafka over TLS, by SCRAM and by OAUTHBEARER."""

import json
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any, ClassVar

from streams.signing_in import TokenEndpoint, certify
from streams.topics import CHECKPOINTS, KafkaTest, Transform, numbers, transform
from support.broker import HOST, Broker
from support.kafka_nodes import cluster
from support.loopback import free_ports
from support.running import Job

SECRET = "right-secret"
SCRAM_MECHANISMS = ("SCRAM-SHA-256", "SCRAM-SHA-512")
SCRAM_MODULE = "org.apache.kafka.common.security.scram.ScramLoginModule required"
# Kafka's default validator takes unsigned tokens, but checks their times and their scope.
OAUTH_MODULE = (
    "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required"
    ' unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="kafka"'
)


class GuardedTest(KafkaTest):
    """Jobs use the broker's SASL_SSL port, and the test its plain one."""

    own_broker: ClassVar[Broker]
    guarded_servers: ClassVar[str]
    certificate: ClassVar[Path]

    @classmethod
    def setUpClass(cls) -> None:
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="cofferdam-tls-")))
        certify(folder, "broker", f"IP:{HOST}")
        cls.certificate = folder / "broker.pem"
        (folder / "store.pem").write_text((folder / "broker.key").read_text() + cls.certificate.read_text())
        settings = {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": folder / "store.pem",
            "sasl.enabled.mechanisms": ",".join([*SCRAM_MECHANISMS, "OAUTHBEARER"]),
            "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": f"{SCRAM_MODULE};",
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{SCRAM_MODULE};",
            "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": f"{OAUTH_MODULE};",
            # Without it, a connection outlives its token.
            "listener.name.sasl_ssl.oauthbearer.connections.max.reauth.ms": 3_600_000,
        }
        users = [f"{mechanism}=[name=user,password={SECRET}]" for mechanism in SCRAM_MECHANISMS]
        (port,) = free_ports(1)
        (node,) = cls.enterClassContext(cluster(settings=settings, listeners={"SASL_SSL": port}, scram_users=users))
        cls.guarded_servers = f"{HOST}:{port}"
        cls.own_broker = cls.enterClassContext(closing(Broker(node.servers)))

    def connect(self) -> Broker:
        return self.own_broker

    def ends(self, source: str, sink: str, login: dict[str, Any]) -> list[Transform]:
        settings = {"security.protocol": "SASL_SSL", "ssl.ca.location": str(self.certificate)} | login
        return [
            self.reader(source, bootstrap_servers=self.guarded_servers, consumer_config=settings),
            self.writer(sink, bootstrap_servers=self.guarded_servers, producer_config_updates=settings),
        ]

    def start_copying(self, login: dict[str, Any], secret: str = SECRET) -> Job:
        self.source = self.topic()
        self.sink = self.topic()
        self.count = 0
        flags = (f"--checkpoint-dir={self.sink}", "--checkpoint-interval=100ms")
        return self.start(self.ends(self.source, self.sink, login), *flags, environment={"SECRET": secret})

    def assert_copies_more(self, job: Job) -> None:
        self.broker.produce(self.source, numbers(self.count, self.count + 100))
        self.count += 100
        self.until_committed(job, self.sink, self.count)
        self.assert_numbers(self.committed(self.sink), 0, self.count)

    def assert_refused(self, login: dict[str, Any], secret: str, cause: str) -> None:
        topic = self.topic()
        read, write = self.ends(topic, topic, login)
        create = transform("Create", "Read", None, elements=[{"n": 1}])
        for pipeline, flags in (([read], ()), ([create, write], ()), ([create, write], CHECKPOINTS)):
            job = self.start(pipeline, "--report=report.json", *flags, environment={"SECRET": secret}).wait(1)
            report = (self.folder / "report.json").read_text()
            self.assertRegex(json.loads(report)["error"]["message"], cause)
            self.assertNotIn(secret, job.stderr + report)
        self.assertEqual(self.broker.read(topic), [])


class Scram(GuardedTest):
    def login(self, mechanism: str) -> dict[str, Any]:
        return {"sasl.mechanism": mechanism, "sasl.username": "user", "sasl.password": {"secret": "SECRET"}}

    def test_each_hash(self) -> None:
        for mechanism in SCRAM_MECHANISMS:
            with self.subTest(mechanism):
                job = self.start_copying(self.login(mechanism))
                self.assert_copies_more(job)
                job.stop()

    def test_a_login_module_as_in_java(self) -> None:
        login = {"sasl.mechanism": "SCRAM-SHA-512", "sasl.jaas.config": {"secret": "SECRET"}}
        job = self.start_copying(login, f'{SCRAM_MODULE} username="user" password="{SECRET}";')
        self.assert_copies_more(job)
        job.stop()

    def test_a_wrong_password(self) -> None:
        self.assert_refused(self.login("SCRAM-SHA-512"), "mistaken", "cannot sign in to Kafka.*invalid credentials")

    def test_a_mechanism_that_the_broker_lacks(self) -> None:
        self.assert_refused(self.login("PLAIN"), SECRET, "cannot sign in to Kafka.*Unsupported SASL mechanism")


class OAuth(GuardedTest):
    def setUp(self) -> None:
        super().setUp()
        self.endpoint = self.enterContext(closing(TokenEndpoint("client", SECRET)))
        self.login: dict[str, Any] = {
            "sasl.mechanism": "OAUTHBEARER",
            "sasl.oauthbearer.token.endpoint.url": self.endpoint.url,
            "sasl.oauthbearer.client.id": "client",
            "sasl.oauthbearer.client.secret": {"secret": "SECRET"},
        }

    def test_a_job_signs_in_and_shows_neither_secret_nor_token(self) -> None:
        job = self.start_copying(self.login | {"sasl.oauthbearer.scope": "other kafka"})
        self.assert_copies_more(job)
        saved = b"".join(file.read_bytes() for file in (self.folder / self.sink).iterdir() if file.is_file())
        shown = job.stop().stderr.encode() + saved
        self.assertEqual([secret for secret in (SECRET, *self.endpoint.issued) if secret.encode() in shown], [])

    def test_a_job_outlives_its_tokens(self) -> None:
        self.endpoint.lifetime_seconds = 4
        job = self.start_copying(self.login)
        self.assert_copies_more(job)
        # The second renewal comes after the first tokens have expired.
        first = len(self.endpoint.issued)
        job.until(lambda: len(self.endpoint.issued) >= 3 * first, "it had renewed its tokens twice")
        self.assert_copies_more(job)
        job.stop()

    def test_a_job_waits_for_an_endpoint_that_is_down(self) -> None:
        self.endpoint.is_down = True
        job = self.start_copying(self.login)
        job.until(lambda: self.endpoint.refusals, "it had asked for a token")
        self.endpoint.is_down = False
        self.assert_copies_more(job)
        job.stop()

    def test_a_wrong_secret(self) -> None:
        self.assert_refused(self.login, "mistaken", "invalid_client")

    def test_a_token_that_the_broker_refuses(self) -> None:
        self.assert_refused(self.login | {"sasl.oauthbearer.scope": "other"}, SECRET, "insufficient_scope")
