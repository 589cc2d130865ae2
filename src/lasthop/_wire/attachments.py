"""Puts a short description in the place of each image, sound or file in a message, for people to read."""

import re
from typing import Any

from lasthop._wire.values import Json, fields, text

_TYPES = {
    **dict.fromkeys(("image", "image_url", "input_image", "computer_screenshot"), "image"),
    **dict.fromkeys(("audio", "input_audio", "audio_url"), "audio"),
    **dict.fromkeys(("video", "video_url"), "video"),
    **dict.fromkeys(("file", "input_file", "document", "document_url"), "file"),
}
# Gemini's and Bedrock's parts have no type, and are known by their key.
_KEYS = ("inlineData", "inline_data", "fileData", "file_data", "image", "document", "video")
_NAMES = ("filename", "title", "name", "displayName", "display_name", "file_id")
_ADDRESSES = ("url", "image_url", "file_url", "document_url", "fileUri", "file_uri", "uri")
_MEDIA_TYPES = ("media_type", "mimeType", "mime_type", "format")
_CONTENTS = ("data", "file_data", "bytes")
_DATA_URL = re.compile(r"data:([\w.+/-]*)[^,]{0,100},")
_MAX_NAME = 200


def with_attachments_named(value: Any) -> Any:
    if type(value) is list:
        return list(map(with_attachments_named, value))
    if type(value) is not dict:
        return value
    if description := _description_of(value):
        return {"type": "text", "text": f"[Attachment: {description}]"}
    named = {key: with_attachments_named(item) for key, item in value.items()}
    if "role" in value and type(value.get("images")) is list and type(value.get("content")) is str:  # Ollama's
        sizes = [f"[Attachment: image, {_size_of(text(image))}]" for image in named.pop("images")]
        named["content"] = "\n".join([value["content"], *sizes])
    return named


def _description_of(part: Json) -> str | None:
    key = next((key for key in _KEYS if type(part.get(key)) is dict), None)
    kind = _TYPES.get(text(part.get("type"))) or (_TYPES.get(key or "", "file") if key and len(part) <= 2 else None)
    if kind is None:
        return None
    inner = [each for each in part.values() if type(each) is dict]
    holders = [part, *inner, *(fields(each.get("source")) for each in inner)]

    def first(names: tuple[str, ...]) -> str:
        return next((found for holder in holders for name in names if (found := text(holder.get(name)))), "")

    name, address, media_type, content = first(_NAMES), first(_ADDRESSES), first(_MEDIA_TYPES), first(_CONTENTS)
    if inline := _DATA_URL.match(content or address):
        media_type, content, address = inline[1], (content or address)[inline.end() :], ""
    # Data of the user's own may have such a type too.
    if not (content or address or first(("file_id",))):
        return None
    said = ((name or address.partition("?")[0])[:_MAX_NAME], media_type or kind, content and _size_of(content))
    return ", ".join(filter(None, said))


def _size_of(base64: str) -> str:
    size = len(base64) * 3 // 4
    return f"{size} bytes" if size < 1000 else f"{size / 1000:.0f} kB" if size < 1e6 else f"{size / 1e6:.1f} MB"
