"""The encoder's peer: sentence-transformers and logistic regression, on one thread.

It runs in an interpreter of its own, and needs nothing from this project. The first line of input
holds texts and labels to train on. Each later line holds texts, and is answered with their labels
and the CPU seconds that those took.
"""

import json
import sys
import time

import torch
from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

# The vectors have unit length, for which the default of 1 regularises too much.
ALPHA = 1 / 30


def main(name: str) -> None:
    torch.set_num_threads(1)
    threadpool_limits(1)
    encoder = SentenceTransformer(name, device="cpu")
    texts, labels = json.loads(sys.stdin.readline())
    model = LogisticRegression(alpha=ALPHA, max_iter=1000).fit(encoder.encode(texts), labels)
    for line in sys.stdin:
        texts, start = json.loads(line), time.process_time()
        predicted = model.predict(encoder.encode(texts)).tolist()
        print(json.dumps([predicted, time.process_time() - start]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
