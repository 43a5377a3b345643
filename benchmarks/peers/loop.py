"""A hand-tuned batch loop of confluent-kafka, fastavro and fastText. At least once, with no state."""

import gc
import sys

from confluent_kafka import Consumer, Producer

from benchmarks.peers import avro, fast_text

TUNING = {"fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 100}


def main(servers, group, offers_topic, predictions_topic, model_path):
    model = fast_text.load(model_path)
    consumer = Consumer(
        {
            "bootstrap.servers": servers,
            "group.id": group,
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
            **TUNING,
        }
    )
    producer = Producer({"bootstrap.servers": servers, "compression.type": "lz4", "linger.ms": 20})
    consumer.subscribe([offers_topic])
    gc.disable()
    while True:
        messages = [message for message in consumer.consume(5_000, 0.05) if not message.error()]
        if not messages:
            continue
        offers = [avro.read_offer(message.value()) for message in messages]
        lines = [fast_text.line(offer["title"], offer["store"], offer["price"]) for offer in offers]
        for message, offer, answer in zip(messages, offers, fast_text.predict(model, lines), strict=True):
            producer.produce(predictions_topic, avro.write_prediction(offer, *answer), message.key())
        producer.flush()
        consumer.commit(asynchronous=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
