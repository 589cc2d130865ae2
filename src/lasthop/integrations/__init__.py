"""One thin module for each framework. Each is installed by itself when the host imports that framework.

They pass declared tools' calls through Lasthop, and report waits for a person. The only public names are the `fit`
of `pydantic_ai`, `openai_agents` and `langchain`, which keep every request of an agent within a token limit.
"""
