"""Single requests through the openai SDK."""

import openai

from tests.support.agents import MODEL
from tests.support.wire import MESSAGES


def chat(provider, stream=False, **options):
    client = openai.OpenAI(base_url=provider.base_url, api_key="none", **options)
    return client.chat.completions.create(model=MODEL, messages=MESSAGES, stream=stream)


def ask(provider, messages, **options):
    client = openai.OpenAI(base_url=provider.base_url, api_key="none", max_retries=0)
    return client.chat.completions.create(model=MODEL, messages=messages, **options).choices[0].message
