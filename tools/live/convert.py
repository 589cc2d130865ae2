"""Downloads a SmolLM2 model and writes it as a 16-bit GGUF file.

llama.cpp's own converter needs PyTorch and is not in the conda-forge package. This one needs only NumPy, and knows
only SmolLM2: a Llama network in one weights file, with a byte-pair vocabulary.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import gguf
import huggingface_hub
import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16, in which the weights are published)
import numpy as np
import safetensors
from numpy.typing import NDArray

CONFIG, TOKENIZER, WEIGHTS = "config.json", "tokenizer.json", "model.safetensors"

Json = dict[str, Any]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="the model's name on Hugging Face")
    parser.add_argument("folder", type=Path, help="where to keep the download")
    parser.add_argument("output", type=Path, help="the GGUF file to write")
    arguments = parser.parse_args()
    for name in (CONFIG, TOKENIZER, WEIGHTS):
        huggingface_hub.hf_hub_download(arguments.model, name, local_dir=arguments.folder)
    convert(arguments.folder, arguments.output)


def convert(folder: Path, output: Path) -> None:
    """`output` appears only when it is whole."""
    config = json.loads((folder / CONFIG).read_bytes())
    tokenizer = json.loads((folder / TOKENIZER).read_bytes())
    unfinished = output.with_suffix(".part")
    writer = gguf.GGUFWriter(unfinished, gguf.MODEL_ARCH_NAMES[gguf.MODEL_ARCH.LLAMA])
    describe_network(writer, config)
    describe_vocabulary(writer, config, tokenizer)
    add_weights(writer, config, folder / WEIGHTS)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.replace(output)


def head_size(config: Json) -> int:
    return config["hidden_size"] // config["num_attention_heads"]


def describe_network(writer: gguf.GGUFWriter, config: Json) -> None:
    setters = {
        "num_hidden_layers": writer.add_block_count,
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "num_attention_heads": writer.add_head_count,
        "num_key_value_heads": writer.add_head_count_kv,
        "max_position_embeddings": writer.add_context_length,
        "rms_norm_eps": writer.add_layer_norm_rms_eps,
        "rope_theta": writer.add_rope_freq_base,
        "vocab_size": writer.add_vocab_size,
    }
    for key, setter in setters.items():
        setter(config[key])
    writer.add_rope_dimension_count(head_size(config))
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)


def describe_vocabulary(writer: gguf.GGUFWriter, config: Json, tokenizer: Json) -> None:
    text_of = {token_id: text for text, token_id in tokenizer["model"]["vocab"].items()}
    control_ids = {token["id"] for token in tokenizer["added_tokens"]}
    ids = range(config["vocab_size"])
    # Newer tokenizer files give a merge as a pair, and older ones as "left right", which is what GGUF holds.
    merges = [" ".join(merge) if isinstance(merge, list) else merge for merge in tokenizer["model"]["merges"]]

    writer.add_tokenizer_model("gpt2")  # llama.cpp's name for byte-level byte-pair encoding
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([text_of[each] for each in ids])
    writer.add_token_types([gguf.TokenType.CONTROL if each in control_ids else gguf.TokenType.NORMAL for each in ids])
    writer.add_token_merges(merges)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)  # the chat template opens the prompt itself


def add_weights(writer: gguf.GGUFWriter, config: Json, path: Path) -> None:
    gguf_names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    with safetensors.safe_open(path, framework="numpy") as weights:
        for name in weights.offset_keys():
            layer = gguf_names.get_name(name.removesuffix(".weight"))
            if layer is None:
                raise SystemExit(f"{path} holds {name}, which a Llama network does not have.")
            tensor = weights.get_tensor(name).astype(np.float32)
            if layer.endswith((".attn_q", ".attn_k")):
                tensor = with_rotary_pairs_adjacent(tensor, head_size(config))
            # llama.cpp wants the vectors, which are the norms' scales, in 32 bits.
            writer.add_tensor(f"{layer}.weight", tensor if tensor.ndim == 1 else tensor.astype(np.float16))


def with_rotary_pairs_adjacent(matrix: NDArray[np.float32], rows_per_head: int) -> NDArray[np.float32]:
    """The published weights rotate a head's row i with its row i + half. llama.cpp rotates neighbouring rows."""
    half = rows_per_head // 2
    heads = range(0, len(matrix), rows_per_head)
    return matrix[[row for head in heads for first in range(head, head + half) for row in (first, first + half)]]


if __name__ == "__main__":
    main()
