"""One module per provider format."""

from lasthop._wire.formats.anthropic import AnthropicReply
from lasthop._wire.formats.bedrock import BedrockReply
from lasthop._wire.formats.cohere import CohereReply
from lasthop._wire.formats.completions import CompletionReply
from lasthop._wire.formats.gemini import GeminiReply
from lasthop._wire.formats.interactions import InteractionReply
from lasthop._wire.formats.ollama import OllamaReply
from lasthop._wire.formats.openai_chat import ChatReply
from lasthop._wire.formats.openai_responses import ResponsesReply
from lasthop._wire.reply import ModelReply
from lasthop._wire.request import Api

FORMATS: dict[Api, type[ModelReply]] = {
    Api.OPENAI_CHAT: ChatReply,
    Api.OPENAI_RESPONSES: ResponsesReply,
    Api.ANTHROPIC: AnthropicReply,
    Api.GEMINI: GeminiReply,
    Api.BEDROCK: BedrockReply,
    Api.OLLAMA: OllamaReply,
    Api.INTERACTIONS: InteractionReply,
    Api.COHERE: CohereReply,
    Api.COMPLETIONS: CompletionReply,
}
