"""What a Kafka router is compared with. Each runs until it is killed.

Both are transactional, read committed records only, and have the router's batch sizes and codec.
"""

import json
import os
import sys

BATCH = 16_000


def copy_loop(address, source, target, group):
    """kafka-python with no model: each record goes unchanged to the same partition."""
    from kafka import KafkaConsumer, KafkaProducer
    from kafka.structs import OffsetAndMetadata

    shared = {"bootstrap_servers": address, "metrics_enabled": False, "retry_backoff_ms": 10}
    producer = KafkaProducer(
        **shared, transactional_id=group, batch_size=1 << 18, linger_ms=100, compression_type="lz4"
    )
    producer.init_transactions()
    consumer = KafkaConsumer(
        source,
        **shared,
        group_id=group,
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        fetch_max_wait_ms=100,
    )
    while True:
        if polled := consumer.poll(250, BATCH):
            producer.begin_transaction()
            for partition, messages in polled.items():
                for message in messages:
                    producer.send(target, message.value, message.key, partition=partition.partition)
            producer.flush()
            offsets = {p: OffsetAndMetadata(found[-1].offset + 1) for p, found in polled.items()}
            producer.send_offsets_to_transaction(offsets, consumer.group_metadata())
            producer.commit_transaction()


def scikit_script(address, source, target, group):
    """confluent-kafka, and a scikit-learn model that is fitted once, to the file TAUGHT."""
    from confluent_kafka import Consumer, Producer
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import ComplementNB
    from sklearn.pipeline import make_pipeline

    def text_of(ticket):
        return f"{ticket.get('subject', '')} {ticket.get('text', '')}"

    with open(os.environ["TAUGHT"], encoding="utf-8") as lines:
        taught = [json.loads(line) for line in lines]
    model = make_pipeline(CountVectorizer(), ComplementNB())
    model.fit(map(text_of, taught), [str(ticket["label"]) for ticket in taught])
    shared = {"bootstrap.servers": address, "retry.backoff.ms": 10}
    producer = Producer(
        shared | {"transactional.id": group, "linger.ms": 100, "compression.type": "lz4"}
    )
    producer.init_transactions()
    options = {"group.id": group, "enable.auto.commit": False, "auto.offset.reset": "earliest"}
    consumer = Consumer(shared | options | {"fetch.queue.backoff.ms": 10})
    consumer.subscribe([source])
    while True:
        if messages := consumer.consume(BATCH, 0.05):
            tickets = [json.loads(message.value()) for message in messages]
            probabilities = model.predict_proba(map(text_of, tickets))
            labels = model.classes_[probabilities.argmax(axis=1)].tolist()
            confidences = probabilities.max(axis=1).tolist()
            producer.begin_transaction()
            for ticket, label, confidence in zip(tickets, labels, confidences, strict=True):
                prediction = {"id": ticket["id"], "label": label, "confidence": confidence}
                producer.produce(target, json.dumps(prediction), ticket["id"])
            offsets = consumer.position(consumer.assignment())
            producer.send_offsets_to_transaction(offsets, consumer.consumer_group_metadata())
            producer.commit_transaction()


if __name__ == "__main__":
    {"copy": copy_loop, "scikit": scikit_script}[sys.argv[1]](*sys.argv[2:])
