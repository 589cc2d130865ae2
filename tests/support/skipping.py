"""What a test does without a program that it needs."""

import os

import pytest


def skip_or_fail_in_ci(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(f"{reason}, and CI may not skip")
    pytest.skip(f"NOT TESTED: {reason}")
