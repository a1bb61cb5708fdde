"""Feed the synthetic sample to the input topics, slowly enough to watch."""

import json
import time

import click
from kafka import KafkaProducer

from stream_nb.sample import events


@click.command()
@click.option("--kafka", required=True, metavar="HOST:PORT")
@click.option("--rate", default=100.0, show_default=True, help="Records a second.")
@click.option("--tickets-topic", default="tickets", show_default=True)
@click.option("--labels-topic", default="labels", show_default=True)
def main(kafka: str, rate: float, tickets_topic: str, labels_topic: str) -> None:
    with KafkaProducer(bootstrap_servers=kafka) as producer:
        sent = []
        for event in events():
            topic = labels_topic if "label" in event else tickets_topic
            sent.append(producer.send(topic, json.dumps(event).encode(), event["id"].encode()))
            time.sleep(1 / rate)
        for record in sent:
            record.get(timeout=60)
    click.echo(f"Fed {len(sent):,} synthetic records.")


if __name__ == "__main__":
    main(auto_envvar_prefix="STREAM_NB")
