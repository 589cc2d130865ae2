"""Plain text completions: OpenAI's `/v1/completions`, and the text models behind Bedrock's InvokeModel."""

from lasthop._wire.formats.openai_chat import ChatReply
from lasthop._wire.values import Json, fields, first_of, objects

_LISTS = ("choices", "outputs", "results", "generations")
_TEXTS = ("text", "generation", "outputText", "completion")
_REASONS = ("finish_reason", "stop_reason", "completionReason")


class CompletionReply(ChatReply):
    body_fields = (*_LISTS, *_TEXTS)

    def _read(self, document: Json, part: str) -> None:
        """The formats differ only in their names, so each is read as a chat."""
        listed = next((objects(document[name]) for name in _LISTS if name in document), [document])
        choices = [
            {
                "index": choice.get("index", position),
                part: fields(choice.get(part)) or {"content": first_of(choice, _TEXTS)},
                "finish_reason": first_of(choice, _REASONS),
            }
            for position, choice in enumerate(listed)
        ]
        super()._read({**document, "choices": choices}, part)
        prompt = first_of(document, ("prompt_token_count", "inputTextTokenCount"))
        output = document.get("generation_token_count", (listed or [{}])[0].get("tokenCount"))
        self.add_usage({"prompt_tokens": prompt, "completion_tokens": output})

    @property
    def has_answer(self) -> bool:
        """The caller writes the whole prompt, and may well ask for the thinking alone."""
        return self.has_text or super().has_answer
