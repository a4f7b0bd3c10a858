"""Jobs that are killed again and again give what undisturbed ones do. SEED and KILLS vary the test."""

import json
import random
import shutil
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count, cycle, islice, product
from pathlib import Path

from streams.crashing import CLICK, HANDLER, OUTPUTS, WATERMARK, clicks, file_sink, flags, middle
from streams.proxy import OF_A_COMMIT, Trap
from streams.topics import KafkaTest, Transform, transform
from support import broker
from support.broker import Record
from support.kills import KILLS, SEED, after, after_checkpoints, assert_killed, run_until
from support.running import PATIENCE_SECONDS, Job


class Crashes(KafkaTest):
    def setUp(self) -> None:
        super().setUp()
        self.rng, self.clicks, self.fed = random.Random(SEED), clicks(SEED), 0

    @contextmanager
    def feeding(self, give: Callable[[list[bytes]], None]) -> Iterator[None]:
        """Input keeps coming meanwhile, so that each life has work."""
        is_over = threading.Event()

        def feed(rows: int) -> None:
            give(list(islice(self.clicks, rows)))
            self.fed += rows

        def keep_feeding() -> None:
            # It slows down, or a test of many kills would spend its time on rows.
            while not is_over.wait(0.03 * (1 + (self.fed / 20_000) ** 2)):
                feed(40)

        feed(2000)
        with ThreadPoolExecutor() as pool:
            feeder = pool.submit(keep_feeding)
            try:
                yield
            finally:
                is_over.set()
            feeder.result()

    def start_and_kill(self, pipeline: list[Transform], is_at_commit: bool) -> Job:
        """Kills it as a checkpoint is taken, or else some time after one, or while it recovers."""
        checkpoints = self.rng.randint(1 if is_at_commit else 0, 3)
        delay = 0 if is_at_commit else self.rng.uniform(0, 0.06 if checkpoints else 0.15)
        moment = after_checkpoints(self.folder / "state", checkpoints)
        job = self.start(pipeline, *flags(self.rng))
        run_until(job, moment if checkpoints else lambda: "Metrics are at" in job.stderr)
        run_until(job, after(delay))
        job.kill()
        return job

    def lines(self, path: str) -> Counter[bytes]:
        return Counter(line for file in self.folder.glob(f"{path}-*") for line in file.read_bytes().splitlines())

    def assert_undisturbed(self, name: str, topic: str | None = None) -> None:
        got = Counter(record.value for record in self.broker.read(topic)) if topic else self.lines(f"out/{name}")
        wanted = self.lines(f"calm/{name}")
        self.assertGreater(wanted.total(), 1 if name == "Stuck" else 10, name)
        lost, extra = wanted - got, got - wanted
        samples = f"lost {list(lost)[:3]}, extra {list(extra)[:3]}"
        self.assertEqual((lost.total(), extra.total()), (0, 0), f"{name} with SEED={SEED}: {samples}")

    def test_from_kafka_to_kafka_and_files(self) -> None:
        source, proxy = self.topic(partitions=3), None if broker.CLUSTER else self.proxy()
        topics = {name: self.topic(partitions=2) for name in ("Visits", "Dead")}
        servers = (proxy or self.broker).servers

        def read(group: str) -> list[Transform]:
            settings = {"watermark": WATERMARK, "consumer_config": {"group.id": group}, "error_handling": HANDLER}
            return [self.reader(source, format="JSON", schema=CLICK, **settings), *middle()]

        def give(lines: list[bytes]) -> None:
            self.broker.produce(source, (Record(line, partition=n % 3) for n, line in enumerate(lines)))

        sinks = [self.writer(to, OUTPUTS[name] or "", name, bootstrap_servers=servers) for name, to in topics.items()]
        pipeline = [*read(source), *sinks, *(file_sink(name, "out") for name in OUTPUTS if name not in topics)]
        # The default number of kills is enough for each of these.
        places = cycle(self.rng.sample(list(product(OF_A_COMMIT, (False, True))), 8))
        with self.feeding(give):
            for life in range(KILLS):
                if proxy and (life % 5 if life < 10 else life % 2):
                    job = self.start(pipeline, *flags(self.rng))
                    proxy.trap = trap = Trap(*next(places), job.process.kill, spared=self.rng.randrange(6))
                    job.process.wait(PATIENCE_SECONDS)
                    self.assertTrue(trap.sprung.wait(1), job.stderr)
                else:
                    job = self.start_and_kill(pipeline, is_at_commit=life % 4 == 0)
                assert_killed(job)

        calm = [*read(f"{source}-calm"), *(file_sink(name, "calm") for name in OUTPUTS)]
        # With no checkpoints, its group would not move past the rows in open windows.
        undisturbed = (calm, ["--checkpoint-dir=calm-state", "--checkpoint-interval=100ms"], f"{source}-calm")
        for transforms, own_flags, group in ((pipeline, flags(self.rng), source), undisturbed):
            job = self.start(transforms, *own_flags)
            self.until_group_has_read(job, group, self.fed)
            job.drain()
        for name in OUTPUTS:
            self.assert_undisturbed(name, topics.get(name))
        if proxy and KILLS >= 10:
            sent = sum(len(self.broker.read(topic, "read_uncommitted")) for topic in topics.values())
            self.assertGreater(sent, sum(len(self.committed(topic)) for topic in topics.values()), "none was aborted")

    def test_from_a_watched_folder_to_files(self) -> None:
        settings = {"watch": "20ms", "schema": CLICK, "watermark": WATERMARK, "error_handling": HANDLER}
        read = [transform("ReadFromJson", "Read", None, path="in/*", **settings), *middle()]
        pipeline = [*read, *(file_sink(name, "out") for name in OUTPUTS)]

        def give(lines: list[bytes]) -> None:
            (self.folder / "in").mkdir(exist_ok=True)
            (self.folder / "in/.new").write_bytes(b"\n".join(lines))
            (self.folder / "in/.new").rename(self.folder / f"in/{self.fed:09}.json")

        # Links to the files that were staged at a kill. One that a later life publishes was part of a commit.
        staged = Path(tempfile.mkdtemp(dir=self.folder))

        def has_hit_a_commit() -> bool:
            return not inodes(staged).isdisjoint(inodes(self.folder / "out"))

        with self.feeding(give):
            for life in count():
                if life >= KILLS and has_hit_a_commit():
                    break
                self.assertLess(life, KILLS + 50, "no kill hit a commit")
                assert_killed(self.start_and_kill(pipeline, is_at_commit=life % 2 == 0))
                for number, file in enumerate(self.folder.glob("out/.cofferdam-*.staged/*")):
                    (staged / f"{life}-{number}").hardlink_to(file)

        self.start(pipeline, *flags(self.rng)).drain()
        self.start([*read, *(file_sink(name, "calm") for name in OUTPUTS)]).drain()
        for name in OUTPUTS:
            self.assert_undisturbed(name)
        self.assertEqual(list(self.folder.glob("out/.*")), [])

    def test_a_long_bounded_job(self) -> None:
        # A checkpoint may fall inside the large file, or between the small ones.
        sizes = [60_000, *[300] * 200]
        for part, rows in enumerate(sizes):
            self.write(f"in/{part:03}.json", b"\n".join(islice(self.clicks, rows)))
        read = [transform("ReadFromJson", "Read", None, path="in/*", schema=CLICK, error_handling=HANDLER), *middle()]
        pipeline = [*read, *(file_sink(name, "out") for name in OUTPUTS)]
        self.start([*read, *(file_sink(name, "calm") for name in OUTPUTS)]).wait()

        # A job that gets to its end is checked, and a new one takes the kills that are left.
        kills, read_by_last_lives = 0, []
        while kills < KILLS:
            while kills < KILLS and (job := self.start_and_kill(pipeline, kills % 2 == 0)).process.returncode != 0:
                assert_killed(job)
                kills += "Done in" not in job.stderr
            if kills == KILLS:
                self.start(pipeline, *flags(self.rng)).wait()
            read_by_last_lives.append(
                json.loads((self.folder / "report.json").read_bytes())["transforms"][0]["rows_out"]
            )
            for name in OUTPUTS:
                self.assert_undisturbed(name)
            self.assertEqual(list(self.folder.glob("out/.*")), [])
            shutil.rmtree(self.folder / "out")
            shutil.rmtree(self.folder / "state")
        self.assertLess(min(read_by_last_lives), sum(sizes) * 0.9, "each life started over")


def inodes(folder: Path) -> set[int]:
    return {file.stat().st_ino for file in folder.glob("[!.]*")}
