"""CallHttp and WriteToHttp in a cluster's tasks."""

from spark.comparing import SparkTest, splits_of
from support.watching import lines, step
from support.web_service import Reply, WebService
from web.calling import calling, numbered


class Http(SparkTest):
    def test_tasks_make_the_calls_with_the_secret_and_keys_of_their_own(self) -> None:
        self.write("in/rows.json", lines(numbered(50) * 4))
        with WebService(lambda request: Reply(1, 404 if request.last_name == "7" else 200)) as service:
            read = step("ReadFromJson", "Read", path="in/rows.json")
            write = step("WriteToHttp", "Post", "Call", url=service.url + "/rows", token={"secret": "TOKEN"})
            self.finish(self.submit([*calling(read, url=service.url + "/{n}", rate=1000), write], *splits_of("1k")))
        self.assertEqual((len(self.rows("out")), len(self.rows("dead"))), (196, 4))
        posts = [request for request in service.requests if request.method == "POST"]
        self.assertEqual(len({request.key for request in posts}), 196)
        self.assertEqual({request.headers["Authorization"] for request in posts}, {"Bearer s3cr3t-t0ken"})
