"""Prose as agents really meet it, with URLs, labels and a few letters outside ASCII. No two texts are the same."""

import random

_WORDS = """
    the a of and to in for with on that this from by as is was are be has will not each every their our customer order
    invoice payment vendor account refund balance shipment address contract amount total quarter report team request
    approved pending received delayed reviewed changed confirmed before after during because however please café
""".split()  # noqa: SIM905 - a list of this length is harder to read


def prose(size: int, seed: object) -> str:
    choose, sentences, length = random.Random(str(seed)), [], 0
    while length < size:
        words = choose.choices(_WORDS, k=choose.randint(8, 24))
        words.insert(choose.randrange(len(words)), f"{choose.randrange(10**6)},")
        if (draw := choose.random()) < 0.1:
            words.append(f"https://docs.example.com/{choose.choice(_WORDS)}/{choose.randrange(10**4)}?page=2")
        elif draw < 0.11:
            words.append('(set "token=" in the header)')
        elif draw < 0.2:
            words.insert(0, "note:")
        sentences.append(" ".join(words).capitalize() + choose.choice([". ", ". ", ". ", ".\n\n"]))
        length += len(sentences[-1])
    return "".join(sentences)[:size]
