"""`fit` as a Pydantic AI capability. It changes the request only, so the run's own history stays whole."""

import itertools
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from pydantic_ai import RunContext, messages as m
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models import ModelRequestContext

from lasthop._runtime.plugin import FitOptions, Fitting, Form, as_json, run_for_calls
from lasthop._wire.values import Json
from lasthop.integrations._chat_form import chat_call, chat_tool

_MEDIA = {"type": "image", "data": ""}


@dataclass
class FitCapability(AbstractCapability[Any]):
    max_tokens: int
    options: FitOptions

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        asked = request_context.model_request_parameters
        parts = asked.instruction_parts or []
        fitting = Fitting(
            run_for_calls(),
            _Parts(),
            [piece for message in request_context.messages for piece in _pieces_of(message)],
            self.max_tokens,
            system=[part.content for part in parts],
            tools=[
                chat_tool(tool.name, tool.description, tool.parameters_json_schema)
                for tool in (*asked.function_tools, *asked.output_tools)
            ],
            options=self.options,
        )
        messages = await fitting.arun()
        if pinned := [m.InstructionPart(each["text"], dynamic=True) for each in fitting.system if type(each) is dict]:
            asked = replace(asked, instruction_parts=[*parts, *pinned])
        return replace(request_context, messages=messages, model_request_parameters=asked)


class _Piece(NamedTuple):
    """A response, or one part of a request: a request may hold the system prompt beside a step that must go."""

    message: Any
    part: Any = None


def _pieces_of(message: m.ModelMessage) -> list[_Piece]:
    parts = message.parts if isinstance(message, m.ModelRequest) else ()
    return [_Piece(message, part) for part in parts] or [_Piece(message)]


class _Parts(Form):
    orders_results = True

    def view(self, message: _Piece) -> Json:
        whole, part = message
        if isinstance(whole, m.ModelResponse):
            calls = [chat_call(call.tool_call_id, call.tool_name, call.args_as_json_str()) for call in whole.tool_calls]
            blocks = [_block(each) for each in whole.parts if not isinstance(each, m.ToolCallPart)]
            return {"role": "assistant", "content": blocks, "tool_calls": calls}
        if isinstance(part, m.ToolReturnPart):
            said = part.model_response_str()
            content = [{"type": "text", "text": said}, *(_MEDIA for _ in part.files)] if part.files else said
            return {"role": "tool", "tool_call_id": part.tool_call_id, "content": content}
        if isinstance(part, m.UserPromptPart):
            is_text = isinstance(part.content, str)
            return {"role": "user", "content": part.content if is_text else list(map(_block, part.content))}
        said = as_json(getattr(part, "content", ""))
        if getattr(part, "part_kind", "").startswith("retry-"):
            # Feedback stays with the turn that it is about, and is not the user's latest request.
            call_id = part.tool_call_id if getattr(part, "tool_name", None) else ""
            return {"role": "tool", "tool_call_id": call_id, "content": said}
        # The system prompt, and the parts in which the framework keeps its own state.
        return {"role": "system", "content": said}

    def note(self, text: str) -> _Piece:
        part = m.UserPromptPart(text)
        return _Piece(m.ModelRequest([part]), part)

    def result(self, view: Json, tool: str) -> _Piece:
        part = m.ToolReturnPart(tool, view["content"], view["tool_call_id"])
        return _Piece(m.ModelRequest([part]), part)

    def blanked(self, message: _Piece, view: Json) -> _Piece:
        return message._replace(part=replace(message.part, content=view["content"]))

    def assemble(self, messages: list[_Piece]) -> list[Any]:
        assembled = []
        for _, group in itertools.groupby(messages, key=lambda piece: id(piece.message)):
            pieces = list(group)
            whole, parts = pieces[0].message, [piece.part for piece in pieces]
            is_intact = parts[0] is None or list(map(id, parts)) == list(map(id, whole.parts))
            assembled.append(whole if is_intact else replace(whole, parts=parts))
        return assembled


def _block(part: Any) -> Json:
    if isinstance(part, m.ThinkingPart):
        return {"type": "thinking", "thinking": part.content, "signature": part.signature}
    if isinstance(part, m.BinaryContent | m.FileUrl | m.FilePart):
        return _MEDIA
    said = part if isinstance(part, str) else getattr(part, "content", None) or getattr(part, "args", "")
    return {"type": "text", "text": as_json(said)}
