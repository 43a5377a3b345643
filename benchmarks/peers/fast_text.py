"""fastText as the speed benchmarks use it: 64 dimensions, word bigrams, store and price as tokens."""

import hashlib
import math
import random
import re
import time

import fasttext

LABEL = "__label__"
_words = re.compile(r"\w+").findall


def line(title, store, price):
    text = " ".join(_words(title.lower()))
    if store:
        text += f" store:{store}"
    return f"{text} price:{int(2 * math.log2(price))}" if price and price > 0 else text


def train(labelled, cache, epochs=1, **options):
    """The file of a model trained on these offers and categories, and the CPU seconds that training took.

    Both are kept in the folder `cache`. The time of a prediction does not depend on the epochs.
    """
    text = "".join(
        f"{LABEL}{category.replace(' ', '_')} {line(offer.title, offer.store, offer.price)}\n"
        for offer, category in random.Random(0).sample(labelled, len(labelled))
    )
    options = {"loss": "softmax", "dim": 64, "wordNgrams": 2, "lr": 1.0, "epoch": epochs} | options
    name = hashlib.sha256(f"{sorted(options.items())}{text}".encode()).hexdigest()[:16]
    model, lines, seconds = (cache / f"fasttext-{name}.{ending}" for ending in ("bin", "txt", "seconds"))
    if not seconds.exists():
        cache.mkdir(parents=True, exist_ok=True)
        lines.write_text(text, "utf-8")
        started = time.process_time()
        trained = fasttext.train_supervised(str(lines), thread=1, verbose=0, **options)
        spent = time.process_time() - started
        trained.save_model(str(model))
        lines.unlink()
        seconds.write_text(repr(spent))
    return model, float(seconds.read_text())


def load(path):
    return fasttext.load_model(str(path))


def predict(model, lines):
    """The best category and its probability for each line, by the binding's cheapest call."""
    labels, probabilities = model.f.multilinePredict([f"{text}\n" for text in lines], 1, 0.0, "strict")
    return [
        (label[0][len(LABEL) :], float(probability[0])) if label else (None, 0.0)
        for label, probability in zip(labels, probabilities, strict=True)
    ]
