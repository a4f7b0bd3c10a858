"""TLS, passwords, and what a server may ask of the job."""

import json
import subprocess
from typing import Any

from databases.base import DatabaseTest, OnMySql
from support.loopback import HOST, free_ports
from support.postgres import Postgres
from support.running import until
from support.watching import sink


class Security(DatabaseTest):
    def certify(self, name: str, *more: str) -> None:
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        command = ["openssl", "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.pem", *more]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)

    def serve_tls(self) -> str:
        """Gives the server a certificate for its address. Returns a query for a session's cipher."""
        leaf = ["-addext", f"subjectAltName=IP:{HOST}", "-addext", "basicConstraints=CA:FALSE"]
        self.certify("server", "-CA", "ca.pem", "-CAkey", "ca.key", *leaf)
        certificate, key = (self.server.folder / name for name in ("server.pem", "server.key"))
        for path in (certificate, key):
            path.write_bytes((self.folder / path.name).read_bytes())
            path.chmod(0o600)
        if isinstance(self.server, Postgres):
            self.server.give(certificate)
            self.server.give(key)
            self.server.configure(ssl="on", ssl_cert_file=certificate, ssl_key_file=key)
            self.db.run("select pg_reload_conf()")
            until(lambda: self.db.run("show ssl") == "on", "the server to have TLS")
            return "select coalesce(cipher, '') as cipher from pg_stat_ssl where pid = pg_backend_pid()"
        self.db.run(f"set global ssl_ca = '{self.folder / 'ca.pem'}'")
        self.db.run(f"set global ssl_cert = '{certificate}', global ssl_key = '{key}'; alter instance reload tls")
        return (
            "select variable_value as cipher from performance_schema.session_status where variable_name = 'Ssl_cipher'"
        )

    def test_a_certificate_is_checked_as_the_url_says(self) -> None:
        self.certify("ca")
        self.certify("other")
        query = self.serve_tls()
        url = self.db.url
        by_name = url.replace(HOST, "localhost")
        secured = [url, f"{url}?sslmode=require", f"{url}?sslrootcert=ca.pem"]
        if self.is_postgres:
            secured.append(f"{by_name}?sslrootcert=ca.pem&sslmode=verify-ca")
        for each in secured:
            self.assertIn("TLS", self.read(query=query, url=each)[0]["cipher"])
        self.assertEqual(self.read(query=query, url=f"{url}?sslmode=disable"), [{"cipher": ""}])
        for each in (f"{url}?sslmode=verify-full", f"{url}?sslrootcert=other.pem", f"{by_name}?sslrootcert=ca.pem"):
            self.assert_fails(
                [self.reader(query=query, url=each), sink("Read")], 2, "TLS failed: invalid peer certificate"
            )

    def test_no_message_has_a_password(self) -> None:
        secret = "wr0ng/s3cret"
        escaped = secret.replace("/", "%2F")
        [closed] = free_ports(1)
        url = self.db.url
        cases: list[tuple[dict[str, Any], str]] = [
            ({"password": secret}, "cannot connect to"),
            ({"password": secret, "tabel": "t"}, "no key `tabel`"),
            ({"password": None, "url": url.replace("//", f"//tester:{escaped}@")}, "cannot connect to"),
            ({"url": url.replace("//", f"//tester:{secret}@")}, "the URL is not of the form"),
            ({"url": f"{url}?password={secret}&allowLoadLocalInfile=true"}, "no parameter `allowLoadLocalInfile`"),
            ({"connection_properties": f"password={secret};socketFactory=x"}, "no parameter `socketFactory`"),
            ({"url": f"{url}?password={secret}".replace(f":{self.server.port}", f":{closed}")}, "Connection refused"),
        ]
        for config, message in cases:
            read = self.reader(table="t", **config)
            # On one line, which a message then quotes whole.
            said = (
                self.start(json.dumps({"pipeline": {"transforms": [read]}}).replace('"type"', '\n"type"'))
                .wait(2)
                .stderr
            )
            self.assertIn(message, said)
            self.assertNotIn("s3cret", said)


class SecurityOfMySql(OnMySql, Security):
    def test_a_server_that_asks_for_a_file_gets_none(self) -> None:
        """The test's own server is told to ask, by a statement that the pipeline itself runs."""
        self.db.run("set global local_infile = on; create table t (line text)")
        self.addCleanup(self.db.run, "set global local_infile = off")
        self.write("private.txt", "private\n")
        ask = f"load data local infile '{self.folder / 'private.txt'}' into table t"
        self.assert_fails([self.reader(table="t", connection_init_sql=[ask]), sink("Read")], 2, "asked for a file")
        self.assertEqual(self.db.rows("select * from t"), [])
