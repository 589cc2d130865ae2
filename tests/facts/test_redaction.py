"""Redaction finds all that its patterns would if they searched the whole text. Tapes hold digests of its result."""

import random
import re

import pytest

from lasthop._facts import redaction
from lasthop._facts.redaction import REDACTED, redact_text, storable

NAMES = [
    *("password", "passwd", "passphrase", "pwd", "secret", "token", "credential", "credentials", "authorization"),
    *("cookie", "cookies", "auth", "jwt", "bearer", "cvv", "cvc"),
    *(
        kind + between + key
        for kind in (
            *("api", "access", "secret", "private", "account"),
            *("signing", "encryption", "subscription", "license", "master"),
        )
        for between in ("", "-", "_", " ")
        for key in ("key", "keys")
    ),
]
PREFIXES = [
    *("sk-", "sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_", "gsk_", "hf_", "r8_", "github_pat_", "lsv2_"),
    *("xai-", "pplx-", "nvapi-", "csk-", "tvly-", "glpat-", "AIza", "ya29.", "AKIA", "ASIA", "ABSK", "eyJhbGciO.e30."),
    *(f"gh{kind}_" for kind in "pousr"),
    *(f"xox{kind}-" for kind in "abeprs"),
]
BEGIN, END = "-----BEGIN RSA PRIVATE KEY-----", "-----END RSA PRIVATE KEY-----"


@pytest.mark.parametrize("before", ["", "é ", "so " * 40, "-" * 7 + " "])
def test_every_name_and_every_shape_is_found(before):
    forms = ("{}={}", "{}: {}", '"{}": "{}"', "'{}' : '{}'", '\\"{}\\"     :     \\"{}\\"', "{}\u3000=\xa0{}")
    for name in (*NAMES, *map(str.upper, NAMES)):
        for form in forms:
            assert redact_text(before + form.format(name, "hunter2")) == before + form.format(name, REDACTED)
    for prefix in PREFIXES:
        key = prefix + "Q7" * (8 if prefix in ("AKIA", "ASIA") else 10)
        assert redact_text(f"{before}{key}, then") == f"{before}{REDACTED}, then"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("to\u212aen=a \u017fecret=b COOK\u0130E=c", "to\u212aen=# \u017fecret=# COOK\u0130E=#"),
        ("a?key=1&X-Amz-Signature=2&keys=3", "a?key=#&X-Amz-Signature=#&keys=3"),
        ("Authorization: Digest abc; Bearer abcdef1", "Authorization: Digest #; Bearer #"),
        ("token=1 pwd='a b' Bearer abcdefghijklmnop1 cvv=\"2\" jwt=3", "token=# pwd='#' Bearer # cvv=\"#\" jwt=#"),
        ("pwd='a token=\"b' c\" d", "pwd='#"),
        ("token=api key=abc", "token=# key=abc"),
        ("token=========x ========token=y", "token=# ========token=#"),
        ("s3://1:pw@host", "s3://1:#@host"),
        ("db://ann:p@ss@host/a@b ftp://host/a:b@c", "db://ann:#@host/a@b ftp://host/a:b@c"),
        (f"---{BEGIN}\nsk-abcdefghijklm\n{END} kept {BEGIN} cut", "---# kept #"),
        ("eyJhbGciO-sk-abcdefghijklm eyJhbGciO.e30.x", "eyJhbGciO-# #"),
        ("sk-ab...yz sk-ab. sk-------------", "# sk-ab. #"),
    ],
)
def test_only_the_secret_is_replaced(text, expected):
    assert redact_text(text) == expected.replace("#", REDACTED)


def test_a_secret_is_found_where_one_step_of_the_search_ends():
    secrets = "token=abc1 sk-abcdefghijklmnop db://ann:hunter@host Bearer abcdef1 AKIAEXAMPLE0EXAMPLE0"
    expected = "token=# # db://ann:#@host Bearer # #".replace("#", REDACTED)
    for back in range(0, 130, 3):
        before = "." * (redaction._STEP - back)
        assert redact_text(f"{before}{secrets}{before}").strip(".") == expected


def test_a_word_full_of_beginnings_of_a_jwt_is_read_once(monkeypatch):
    pattern, tries = redaction._SECRET_VALUE, []

    class Counted:
        def match(self, text, start):
            tries.append(start)
            return pattern.match(text, start)

    monkeypatch.setattr(redaction, "_SECRET_VALUE", Counted())
    assert redact_text("éeyJ" * 1000) == "éeyJ" * 1000
    assert tries == [1]


def test_what_no_database_holds_is_replaced_anywhere_in_a_long_text():
    long = "é" * redaction._STEP
    assert storable(f"\0{long}\ud83d\ude00 🙂") == f"\ufffd{long}\ufffd\ufffd 🙂"
    assert redact_text("a\0b") == "a\ufffdb"


def searched_everywhere(text):
    shapes = redaction._SECRET_VALUE.pattern.replace("|(?P<no_jwt>)", "")
    shapes = shapes.replace("KEY-----)", rf"KEY-----[\s\S]*?(?:{redaction._END_OF_PRIVATE_KEY.pattern}|\Z))")
    text = re.sub(shapes, REDACTED, text)
    text = redaction._URL_PASSWORD.sub(lambda url: f"{url.string[url.start() : url.start(1)]}{REDACTED}@", text)
    for pattern in redaction._AFTER_A_LABEL:
        text = pattern.sub(rf"\1{REDACTED}", text)
    return text


def test_the_finders_miss_nothing():
    chance = random.Random(0)
    gaps = ["", "", "", " ", '"', "'", '\\"', '" ', "\n\t", "\u2003", "     "]
    labels = [*NAMES[:16] * 5, *NAMES, *("?key", "&sig", "?signature", "next_token", "oauth") * 3]
    others = [BEGIN, END, "://", "://u:", "@", "Bearer ", "basic ", "...", "----", "=" * 8, REDACTED, *" .,&/é\"'\\"]
    makers = [
        lambda: chance.choice(labels) + chance.choice(gaps) + chance.choice(":=") + chance.choice(gaps),
        lambda: chance.choice(PREFIXES),
        lambda: "".join(chance.choices(chance.choice(["abc", "AK29", "a1_-*.é"]), k=chance.randrange(22))),
        lambda: chance.choice(others),
    ]
    texts = ["".join(make() for make in chance.choices(makers, k=chance.randint(1, 9))) for _ in range(4000)]
    expected = list(map(searched_everywhere, texts))
    assert sum(REDACTED in text for text in expected) > 1500
    assert list(map(redact_text, texts)) == expected
