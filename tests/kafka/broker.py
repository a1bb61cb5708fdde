"""Real Apache Kafka brokers on loopback, run from their Maven artifacts.

To try the product against one:  python -m tests.kafka.broker
"""

import base64
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

import click

POM = Path(__file__).with_name("pom.xml")
# These processes are short-lived and share a few cores, so they skip the optimising compiler.
JAVA = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]


class NoBroker(click.ClickException):
    """This machine cannot run a broker."""


def fetch_jars():
    """Return the folder of Kafka's jars. Maven fills it on first use."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stream-nb"
    jars = cache / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    for tool in ["java"] if jars.is_dir() else ["java", "mvn"]:
        if not shutil.which(tool):
            raise NoBroker(f"a Kafka broker needs Java 25 and Maven; `{tool}` is not on PATH")
    if not jars.is_dir():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as partial:
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={partial}/jars"]
            maven = subprocess.run(
                ["mvn", "-B", "-q", "-f", POM, *goal], capture_output=True, text=True
            )
            if maven.returncode:
                raise NoBroker(f"Maven could not fetch Kafka:\n{maven.stdout[-2000:]}")
            with suppress(OSError):  # Another process was quicker.
                Path(partial, "jars").rename(jars)
    return jars


def java(main_class, *arguments):
    """The command line of one of Kafka's programs."""
    return [*JAVA, "-cp", f"{fetch_jars()}/*", main_class, *map(str, arguments)]


def console_consumer(address, topic):
    """What `kafka-console-consumer.sh` runs, reading all that was committed."""
    return java(
        "org.apache.kafka.tools.consumer.ConsoleConsumer",
        *("--bootstrap-server", address, "--topic", topic, "--from-beginning"),
        *("--isolation-level", "read_committed"),
    )


def free_ports(count):
    with ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


class Brokers:
    """A cluster whose nodes are each a broker and a controller.

    `listeners` maps further listeners' names to their protocols; `properties` go to every node.
    """

    def __init__(self, folder, nodes=1, *, port=None, listeners=None, properties=None, users=()):
        self.folder, self.nodes = Path(folder), range(nodes)
        self.protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        free = iter(free_ports(nodes * len(self.protocols)))
        self.ports = [{name: next(free) for name in self.protocols} for _ in self.nodes]
        if port:
            self.ports[0]["PLAINTEXT"] = port
        self.properties, self.users = properties or {}, users
        self.processes = {}

    def address(self, listener="PLAINTEXT"):
        return ",".join(f"127.0.0.1:{ports[listener]}" for ports in self.ports)

    def __enter__(self):
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        for node in self.nodes:
            lines = (f"{name}={value}\n" for name, value in self._properties(node).items())
            self._config(node).write_text("".join(lines))
            options = [f"--cluster-id={cluster_id}", f"--config={self._config(node)}"]
            options += [f"--add-scram={user}" for user in self.users]
            command = java("kafka.tools.StorageTool", "format", *options)
            formatted = subprocess.run(command, capture_output=True, text=True)
            if formatted.returncode:
                raise NoBroker(f"Kafka could not format its storage:\n{formatted.stderr[-2000:]}")
        try:
            self.start(*self.nodes)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        self.kill(*self.processes)

    def start(self, *nodes):
        for node in nodes:
            with self._log(node).open("a") as log:
                command = java("kafka.Kafka", self._config(node))
                self.processes[node] = subprocess.Popen(command, stdout=log, stderr=log)
        for node in nodes:
            self._await_listening(node)

    def kill(self, *nodes):
        for node in nodes:
            process = self.processes.pop(node)
            process.kill()
            process.wait()

    def _await_listening(self, node):
        deadline = time.monotonic() + 180
        while time.monotonic() < deadline and self.processes[node].poll() is None:
            with suppress(OSError):
                socket.create_connection(("127.0.0.1", self.ports[node]["PLAINTEXT"])).close()
                return
            time.sleep(0.2)
        raise NoBroker(f"the broker did not start:\n{self._log(node).read_text()[-2000:]}")

    def _config(self, node):
        return self.folder / f"node-{node}.properties"

    def _log(self, node):
        return self.folder / f"node-{node}.log"

    def _properties(self, node):
        listeners = {name: f"{name}://127.0.0.1:{port}" for name, port in self.ports[node].items()}
        voters = (f"{n}@127.0.0.1:{self.ports[n]['CONTROLLER']}" for n in self.nodes)
        replicas, in_sync = min(len(self.nodes), 3), 2 if len(self.nodes) > 2 else 1
        return {
            "process.roles": "broker,controller",
            "node.id": node,
            "controller.quorum.voters": ",".join(voters),
            "controller.listener.names": "CONTROLLER",
            "listeners": ",".join(listeners.values()),
            "advertised.listeners": ",".join(listeners.values()),
            "listener.security.protocol.map": ",".join(map(":".join, self.protocols.items())),
            "log.dirs": (self.folder / f"node-{node}").as_posix(),
            "auto.create.topics.enable": "false",
            "min.insync.replicas": in_sync,
            "offsets.topic.replication.factor": replicas,
            "offsets.topic.num.partitions": 2,
            "transaction.state.log.replication.factor": replicas,
            "transaction.state.log.min.isr": in_sync,
            "transaction.state.log.num.partitions": 2,
            # Shorter waits than a production cluster's, so that a failure plays out in seconds.
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 4000,
            "log.cleaner.backoff.ms": 500,
            "log.cleaner.dedupe.buffer.size": 1 << 25,
        } | self.properties


@click.command()
@click.option("--port", default=9092, show_default=True)
@click.option("--read", metavar="TOPIC", help="Instead, print a topic of the broker that runs.")
def main(port, read):
    """Run a throwaway Kafka broker on loopback until Ctrl-C."""
    if read:
        os.execvp("java", console_consumer(f"127.0.0.1:{port}", read))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with tempfile.TemporaryDirectory() as folder, Brokers(folder, port=port) as brokers:
        click.echo(f"Kafka is on {brokers.address()}; Ctrl-C stops it and discards its data.")
        click.echo(f"Its console clients are in {fetch_jars()}")
        with suppress(KeyboardInterrupt):
            brokers.processes[0].wait()


if __name__ == "__main__":
    main()
