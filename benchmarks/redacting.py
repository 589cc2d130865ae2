"""The CPU for redacting a text, over that for `json.dumps` of the same text.

Each kind of text is measured at 1 kB, 1 MB and 10 MB. Texts that consist mostly of secrets are shown apart.
"""

import base64
import json
import random
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import lasthop
from benchmarks.measuring import Target, VoidResult, median_ratio
from lasthop._facts.redaction import redact_text

ROUNDS_BY_SIZE = {1_000: 7, 1_000_000: 7, 10_000_000: 3}
SAMPLE = 100_000  # characters that are made up; a longer text repeats them
SECRET = "Zq8Zq8Zq8Zq8Zq8Zq8"
ENGLISH = (
    "The bill for March was sent to the buyer, who asked why the well-known discount had been left out. We checked"
    " the order, found a second account, and wrote back by noon. Nobody knows yet whether it will be paid. Note: see"
)
OTHER_LANGUAGES = {
    "German": "Die Rechnung für März ging an den Käufer, der über die Größe des Rabatts klagte. Hinweis: später prüfen",
    "Russian": "Счёт за март отправлен покупателю, который спросил, почему не учли скидку. Примечание: позже",
    "Chinese": "三月的账单 已经寄给 买方。 他询问 为什么 没有折扣。 备注: 稍后 核对 订单",
    "emoji": "The bill 🧾 was sent ✅ to the buyer 🙂 who asked why 🤔 Note: later",
}
ALMOST_SECRETS = ("a", " ", "-", "_", ":", "=", "A", "://", "sk- ", "eyJ", "password", "-----BEGIN ", "Bearer ")


def run(folder: Path) -> list[Target]:
    print(f"{'over json.dumps':34} {'1 kB':>6} {'1 MB':>6} {'10 MB':>6} {'ms a MB':>8}")
    usual = {name: measure(name, sample) for name, sample in usual_texts()}
    repeated = {word: measure(f"{word!r}, repeated", word) for word in ALMOST_SECRETS}
    dense = {name: measure(name, sample) for name, sample in dense_texts()}
    # The cost of a character is taken over that of `json.dumps`, so that a slow spell of the machine cancels out.
    growth = max(large / middle for _, middle, large in [*usual.values(), *repeated.values(), *dense.values()])
    return [
        Target("redaction over json.dumps, on the worst usual text", max(map(max, usual.values())), 5),
        Target("the same, on the worst repeated almost-secret", max(map(max, repeated.values())), 5),
        Target("the same, on the worst text that is dense with secrets", max(map(max, dense.values())), 5),
        Target("the worst growth of that ratio from 1 MB to 10 MB", growth, 2),
    ]


def measure(name: str, sample: str) -> list[float]:
    if SECRET in redact_text(sample):
        raise VoidResult(f"A secret was left in {name}.")
    ratios, ms_a_mb = [], 0.0
    for size, rounds in ROUNDS_BY_SIZE.items():
        text = (sample * (size // len(sample) + 1))[:size]
        calls = max(1, 100_000 // size)
        ours, theirs = zip(
            *((cpu(redact_text, text, calls), cpu(json.dumps, text, calls)) for _ in range(rounds)), strict=True
        )
        ratios.append(median_ratio(ours, theirs))
        ms_a_mb = statistics.median(ours) / size * 1e9
    print(f"{name:34}", *(f"{ratio:6.1f}" for ratio in ratios), f"{ms_a_mb:8.1f}", flush=True)
    return ratios


def cpu(work: Callable[[str], str], text: str, calls: int) -> float:
    start = time.thread_time()
    for _ in range(calls):
        work(text)
    return (time.thread_time() - start) / calls


def usual_texts() -> Iterator[tuple[str, str]]:
    chance = random.Random(0)
    yield "prose", prose(ENGLISH)
    yield "prose with URLs", prose(ENGLISH, "https://example.com/bills?page=2&q=march or ann@example.com", every=200)
    yield "prose with labels", prose(ENGLISH, 'invalid token: expired, the key: lost, set `token=""`', every=100)
    secrets = f"token={SECRET} sk-proj-{SECRET} postgres://ann:{SECRET}@db/app Bearer {SECRET}"
    yield "prose with 4 secrets in 10 kB", prose(ENGLISH, secrets, every=10_000)
    for language, words in OTHER_LANGUAGES.items():
        yield f"{language} with URLs", prose(words, "https://example.com/bills?page=2", every=500)
    yield "a log", lines(lambda n: f"{log_line(n)} user_id={n * 7919} max_tokens=4096 status=200\n")
    yield "JSON", lines(lambda n: json.dumps({"id": n, "name": "Ann", "key": "A-1", "created_at": "2025-03-01T10:00"}))
    yield "a streamed reply", lines(stream_event)
    yield "source code", "".join(path.read_text() for path in sorted(Path(lasthop.__file__).parent.glob("_wire/*.py")))
    yield "a base64 image", "data:image/png;base64," + base64.b64encode(chance.randbytes(SAMPLE)).decode()
    yield "hex", chance.randbytes(SAMPLE).hex()


def dense_texts() -> Iterator[tuple[str, str]]:
    yield "a log with a secret on each line", lines(lambda n: f"{log_line(n)} access_token={SECRET}\n")
    yield "only URLs with passwords", lines(lambda n: f"postgresql://user{n}:{SECRET}@db.example.com:5432/app\n")


def prose(words: str, insert: str = "", every: int = SAMPLE) -> str:
    chance, choices = random.Random(0), words.split()
    text = " ".join(chance.choices(choices, k=SAMPLE // 4))[:SAMPLE]
    return "".join(f"{text[at : at + every]} {insert} " for at in range(0, len(text), every))


def lines(line: Callable[[int], str]) -> str:
    return "".join(map(line, range(1000)))


def log_line(number: int) -> str:
    return f"2025-03-01T10:{number % 60:02}:07Z INFO billing.api: GET https://example.com/v1/bills/{number}"


def stream_event(number: int) -> str:
    choice = {"index": 0, "delta": {"content": f" word{number}"}, "logprobs": None, "finish_reason": None}
    head = {"id": "chatcmpl-B9MHDbslfkBeAs8l4bebGdFOJ6PeG", "object": "chat.completion.chunk", "created": 1741570283}
    event = {**head, "model": "gpt-4o-mini-2024-07-18", "system_fingerprint": "fp_06737a9306", "choices": [choice]}
    return f"data: {json.dumps(event, separators=(',', ':'))}\n\n"
