"""Three workers under seeded faults, and an exact account of what came out.

The long form:  python -m tests.kafka.harness --brokers 3 --faults 60
"""

import json
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from itertools import cycle, islice

import click
import psutil
from confluent_kafka import KafkaException
from confluent_kafka.admin import NewPartitions

from tests.kafka.broker import Brokers
from tests.kafka.deployment import BOOKMARK, CLIENTS, Deployment, eventually
from tests.kafka.faulty_worker import STEPS
from tests.kafka.traffic import Traffic, rereads
from tests.store.folders import read_state

PATIENCE = 240


class Harness:
    def __init__(self, brokers, deployment, seed, *, without=None, clients=CLIENTS):
        self.brokers, self.deployment, self.topics = brokers, deployment, deployment.topics
        self.random, self.traffic = random.Random(seed), Traffic(seed)
        self.without, self.clients = without, cycle(clients)
        self.workers, self.said_before = {}, {}
        self.size = 0
        self.lives = []
        """Places repeat in a recreated topic. These are the numbers of rejections before each."""
        self.order = deployment.folder / "fault"

    def catalogue(self):
        """Every kind of fault, by name."""
        steps = [(role, step) for role, names in STEPS.items() for step in names]
        at_steps = [(role, step, "kill") for role, step in steps]
        at_steps += [("router", step, "pause") for step in ("poll", "send_offsets")]
        at_steps += [("learner", step, "pause") for step in ("take", "flush")]
        at_steps += [("router", "send_offsets", "fail"), ("router", "commit", "fail")]
        at_steps += [("learner", "flush", "fail"), ("learner", "commit", "fail")]
        faults = {" ".join(place): partial(self.at_step, *place) for place in at_steps}
        others = [self.leave_and_join, self.add_partitions, self.kill_broker, self.fill_disk]
        others += [self.delete_state, self.recreate_topic, self.age_out, self.upstream_transactions]
        others += [self.restart_brokers_while_idle, self.suspend_while_idle]
        if len(self.brokers.nodes) > 1:
            others.append(self.kill_all_brokers)
        return faults | {fault.__name__: fault for fault in others}

    def plan(self, count=None):
        names = list(self.catalogue())
        self.random.shuffle(names)
        return list(islice(cycle(names), count or len(names)))

    def run(self, plan, tickets, say=lambda line: None):
        """Return the counts of what went wrong, and of what was checked."""
        with self.deployment.worker("first"):
            pass  # It makes the topics and compiles the kernels, or each worker would.
        self.size = -(-tickets // (len(plan) + 1))
        for name in "abc":
            self.start(name)
        self.feed()
        self.drain()
        for number, name in enumerate(plan, 1):
            say(f"{time.strftime('%X', time.gmtime())} {number:3} {name}")
            self.catalogue()[name]()
            self.feed_burst()
        self.drain()
        return self.count() | {"faults": len(plan)}

    def start(self, name):
        self.said_before[name] = (
            self.deployment.log(name).stat().st_size if name in self.said_before else 0
        )
        env = {"FAULT_FILE": str(self.order), "WITHOUT_GUARD": self.without or ""}
        self.workers[name] = self.deployment.process(
            name,
            module="tests.kafka.faulty_worker",
            env=env,
            log_format="json",
            kafka_client=next(self.clients),
        )

    def stop(self, *names):
        for name in names:
            self.workers[name].terminate()
        for name in names:
            assert self.workers[name].wait(60) == 0, self.log(name)

    def log(self, name):
        return self.deployment.log(name).read_text()[-3000:]

    def feed(self, size=None):
        tickets, labels = self.traffic.round(size or self.size, self.topics)
        batches = [(self.topics.tickets, tickets), (self.topics.labels, labels)]
        for topic, records in self.random.sample(batches, 2):
            self.deployment.send(topic, records)

    def feed_burst(self):
        """It is sent once the learner has a baseline; the next fault meets it in flight."""
        self.deployment.send(self.topics.tickets, self.traffic.burst(), partition=0)

    def feed_until(self, condition, what):
        def fed():
            self.require_running(unless=condition)
            return condition() or self.feed(20) or time.sleep(0.3)

        self.feed()
        eventually(fed, what, PATIENCE)

    def require_running(self, unless=lambda: False):
        for name, worker in self.workers.items():
            assert worker.poll() is None or unless(), f"worker {name} ended:\n{self.log(name)}"

    def at_step(self, role, step, action):
        """Whichever worker gets there first is struck."""
        order = self.order
        order.with_suffix(".new").write_text(f"{role} {step} {action}")
        order.with_suffix(".new").rename(order)
        self.feed_until(lambda: not order.exists(), f"a {role} to reach {step}")
        if action == "kill":
            self.start(eventually(partial(self.find, lambda worker: worker.poll() is not None)))
        elif action == "pause":
            paused = eventually(partial(self.find, is_paused))
            self.feed(200)
            self.drain()  # So the others have taken over all of its work.
            self.workers[paused].send_signal(signal.SIGCONT)

    def find(self, condition):
        return next((name for name, worker in self.workers.items() if condition(worker)), None)

    def leave_and_join(self):
        self.feed()
        self.start("d")
        self.await_ready(name := self.random.choice("abc"))
        self.stop(name)
        self.start(name)
        self.feed(200)
        self.drain()
        self.await_ready("d")
        self.stop("d")
        del self.workers["d"]

    def add_partitions(self):
        for topic in (self.topics.tickets, self.topics.labels):
            count = len(self.deployment.partitions(topic))
            self.deployment.admin.create_partitions([NewPartitions(topic, count + 1)])[
                topic
            ].result()
            eventually(lambda: len(self.deployment.partitions(topic)) > count)  # noqa: B023
        self.deployment.reconnect()
        self.feed()

    def kill_broker(self):
        self.await_ready(*self.workers)
        self.feed()
        self.brokers.kill(node := self.random.choice(self.brokers.nodes))
        if len(self.brokers.nodes) > 1:
            self.feed(200)
            self.drain()
        self.brokers.start(node)
        self.await_brokers()

    def kill_all_brokers(self):
        self.await_ready(*self.workers)
        self.feed()
        self.brokers.kill(*self.brokers.nodes)
        time.sleep(20)  # Longer than any call to a broker may take.
        self.brokers.start(*self.brokers.nodes)
        self.await_brokers()

    def restart_brokers_while_idle(self):
        """No call fails meanwhile, so workers go on with the connections that they had."""
        self.await_ready(*self.workers)
        self.drain()
        self.brokers.kill(*self.brokers.nodes)
        self.brokers.start(*self.brokers.nodes)
        self.await_brokers()
        self.feed()
        self.drain()

    def suspend_while_idle(self):
        """Every worker is evicted from its groups, and must find its own way back."""
        self.await_ready(*self.workers)
        self.drain()
        groups = [self.topics.router_group, self.topics.learner_group]
        for worker in self.workers.values():
            worker.send_signal(signal.SIGSTOP)
        eventually(lambda: not any(map(self.deployment.members, groups)), "evictions", PATIENCE)
        for worker in self.workers.values():
            worker.send_signal(signal.SIGCONT)
        self.feed()
        self.drain()

    def fill_disk(self):
        """A limit on file size makes writes fail as a full disk does."""
        self.await_ready(name := self.random.choice("abc"))
        worker, room = self.workers[name], self.deployment.log(name).stat().st_size + 2000
        psutil.Process(worker.pid).rlimit(psutil.RLIMIT_FSIZE, (room, room))
        self.feed_until(lambda: worker.poll() is not None, "a write to fail")
        assert worker.returncode == 1, self.log(name)
        assert "Traceback" not in self.log(name), self.log(name)
        self.start(name)

    def delete_state(self):
        self.await_ready(name := self.random.choice("abc"))
        shutil.rmtree(self.deployment.folder / name)
        self.feed()
        self.workers[name].kill()
        self.workers[name].wait()
        self.start(name)

    def recreate_topic(self):
        self.drain()
        self.await_ready(*self.workers)
        self.lives.append(len(self.deployment.messages(self.topics.rejected)))
        for topic in (self.topics.tickets, self.topics.labels):
            self.deployment.recreate(topic)
        self.feed()

    def age_out(self):
        self.drain()
        self.await_ready(*self.workers)
        self.stop(*self.workers)
        for topic in (self.topics.tickets, self.topics.labels):
            self.deployment.send(topic, self.traffic.taught(5), partition=0)
            self.deployment.expire(topic)
            self.traffic.rejections[topic] += 1
        self.feed()
        for name in self.workers:
            self.start(name)

    def upstream_transactions(self):
        """Both input topics end on a marker."""
        tickets, labels = self.traffic.round(self.size, self.topics)
        for topic, records in ((self.topics.tickets, tickets), (self.topics.labels, labels)):
            self.deployment.send_transaction(topic, self.traffic.taught(50), commit=False)
            self.deployment.send_transaction(topic, records, commit=True)
        self.drain()

    def await_ready(self, *names):
        """Until then, a worker takes an absent broker or topic for a mistake, as it should."""
        for name in names:
            eventually(partial(self.is_ready, name), f"worker {name}", PATIENCE)

    def is_ready(self, name):
        self.require_running()
        return b"model is ready" in self.deployment.log(name).read_bytes()[self.said_before[name] :]

    def await_brokers(self):
        def is_whole():
            topics = self.deployment.admin.list_topics(timeout=PATIENCE).topics.values()
            partitions = [p for topic in topics for p in topic.partitions.values()]
            return partitions and all(
                p.leader >= 0 and len(p.isrs) == len(p.replicas) for p in partitions
            )

        eventually(is_whole, "the brokers", PATIENCE)

    def drain(self):
        """Wait until the routers and the learner have committed all that there is."""

        def is_drained():
            self.require_running()
            try:
                return self.deployment.is_drained()
            except KafkaException:
                return False

        eventually(is_drained, "the workers to catch up", PATIENCE)

    def count(self):
        deployment, traffic = self.deployment, self.traffic
        model = deployment.model()
        digest, version = model.digest(), model.status()["model_version"]
        self.await_ready(*self.workers)
        caches = [partial(read_state, deployment.settings(name)) for name in self.workers]
        deadline = time.monotonic() + (2 if self.without else 30)
        while (
            any(c().status()["model_version"] != version for c in caches)
            and time.monotonic() < deadline
        ):
            time.sleep(1)
        self.stop(*self.workers)

        predicted = Counter(p["id"] for p in deployment.read(self.topics.predictions))
        learned = {example["id"]: example["label"] for example in model.examples()}
        bookmarks = [
            m.value() for m in deployment.messages(self.topics.examples) if m.key() == BOOKMARK
        ]
        alerts = deployment.read(self.topics.alerts)
        named = Counter(term["term"].lower() for alert in alerts for term in alert["terms"])
        mentions = [
            sum(n for term, n in named.items() if name.lower() in term) for name in traffic.names
        ]
        rejections = deployment.read(self.topics.rejected)
        places = Counter(
            (sum(index >= end for end in self.lives), r["source"])
            for index, r in enumerate(rejections)
        )
        rejected = Counter(source.split()[0] for _, source in places)
        return {
            "lost predictions": len(traffic.tickets - predicted.keys()),
            "duplicated predictions": predicted.total() - len(predicted),
            "stray predictions": len(predicted.keys() - traffic.tickets),
            "lost labels": len(traffic.labels.items() - learned.items()),
            "stray labels": len(learned.keys() - traffic.labels.keys()),
            "records learned twice": rereads(bookmarks),
            "lost alerts": mentions.count(0),
            "duplicated alerts": sum(n - 1 for n in mentions if n)
            + len(alerts)
            - len({a["alert_id"] for a in alerts}),
            "lost rejections": (traffic.rejections - rejected).total(),
            "duplicated rejections": places.total()
            - len(places)
            + (rejected - traffic.rejections).total(),
            "differing digests": sum(cache().digest() != digest for cache in caches),
            "tickets": len(traffic.tickets),
            "labelled tickets": len(traffic.labels),
            "planted names": len(traffic.names),
            "rejections": traffic.rejections.total(),
        }


def is_paused(worker):
    return psutil.Process(worker.pid).status() == psutil.STATUS_STOPPED


def errors(counts):
    checked = {"tickets", "labelled tickets", "planted names", "rejections", "faults"}
    return {name: count for name, count in counts.items() if count and name not in checked}


@click.command()
@click.option("--brokers", "nodes", default=3, show_default=True)
@click.option("--faults", default=60, show_default=True)
@click.option("--tickets", default=200_000, show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(nodes, faults, tickets, seed):
    """Run three workers through faults, and count what was lost or duplicated."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    folder = tempfile.mkdtemp(prefix="stream-nb-faults-")
    click.echo(f"Logs are in {folder}, which is kept if the run fails.", err=True)
    with Brokers(folder, nodes) as brokers, Deployment(brokers.address(), folder) as deployment:
        harness = Harness(brokers, deployment, seed)
        counts = harness.run(harness.plan(faults), tickets, partial(click.echo, err=True))
    click.echo(json.dumps(counts, indent=2))
    if errors(counts):
        sys.exit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
