"""The script that a team would otherwise write: MODEL and a JSON Lines FILE in, predictions out."""

import json
import pickle
import sys
from itertools import islice

BATCH = 5000


def main(model_path: str, tickets_path: str) -> None:
    with open(model_path, "rb") as file:
        model = pickle.load(file)
    with open(tickets_path, encoding="utf-8") as lines:
        while tickets := [json.loads(line) for line in islice(lines, BATCH)]:
            texts = [f"{ticket.get('subject', '')} {ticket['text']}" for ticket in tickets]
            chances = model.predict_proba(texts)
            labels = model.classes_[chances.argmax(axis=1)].tolist()
            answers = zip(tickets, labels, chances.max(axis=1).tolist(), strict=True)
            sys.stdout.writelines(
                json.dumps({"id": ticket["id"], "label": label, "confidence": confidence}) + "\n"
                for ticket, label, confidence in answers
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
