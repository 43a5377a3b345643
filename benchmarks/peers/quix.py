"""Quix Streams with fastText. At least once, with no state. It pins an older client, so it runs apart."""

import sys

from quixstreams import Application

from benchmarks.peers import avro, fast_text
from benchmarks.peers.loop import TUNING


def main(servers, group, offers_topic, predictions_topic, model_path):
    model = fast_text.load(model_path)

    def classify(value):
        offer = avro.read_offer(value)
        [answer] = fast_text.predict(model, [fast_text.line(offer["title"], offer["store"], offer["price"])])
        return avro.write_prediction(offer, *answer)

    app = Application(
        servers,
        consumer_group=group,
        auto_offset_reset="earliest",
        auto_create_topics=False,
        commit_interval=0.5,
        consumer_poll_timeout=0.1,
        consumer_extra_config=TUNING,
        producer_extra_config={"compression.type": "lz4", "linger.ms": 20},
        loglevel="WARNING",
    )
    offers = app.topic(offers_topic, value_deserializer="bytes")
    app.dataframe(offers).apply(classify).to_topic(app.topic(predictions_topic, value_serializer="bytes"))
    app.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
