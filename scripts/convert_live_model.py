"""Downloads the model of tests/live and writes it as the GGUF file that is named on the command line.

llama.cpp's own converter needs torch, which is many times the size of the model.
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 - gives numpy the bfloat16 in which the weights are stored
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WEIGHTS = "model.safetensors"
QUANTIZATION = gguf.GGMLQuantizationType.Q8_0


def convert(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[gguf.MODEL_ARCH.LLAMA])
    add_dimensions(writer, config)
    add_tokenizer(writer, source)
    add_weights(writer, source / WEIGHTS, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def add_dimensions(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer: gguf.GGUFWriter, source: Path) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    token_of = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    controls = {added["id"] for added in tokenizer["added_tokens"] if added["special"]}
    numbers = range(len(token_of))
    # llama.cpp's names for byte-level BPE, and for the way that this model splits text before it.
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([token_of[number] for number in numbers])
    writer.add_token_types([gguf.TokenType["CONTROL" if number in controls else "NORMAL"] for number in numbers])
    # The merges, the ids of the special tokens and the chat template.
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)


def add_weights(writer: gguf.GGUFWriter, file: Path, config: dict[str, Any]) -> None:
    gguf_names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    with safe_open(file, framework="numpy") as weights:
        for name in weights.keys():  # noqa: SIM118 - not a dict
            tensor = weights.get_tensor(name).astype(np.float32)
            if name.endswith(("q_proj.weight", "k_proj.weight")):
                tensor = with_rotary_pairs_adjacent(tensor, head_size)
            gguf_name = gguf_names.get_name(name, try_suffixes=[".weight"])
            if tensor.ndim == 1:
                writer.add_tensor(gguf_name, tensor)
            else:
                writer.add_tensor(gguf_name, gguf.quantize(tensor, QUANTIZATION), raw_dtype=QUANTIZATION)


def with_rotary_pairs_adjacent(projection: np.ndarray, head_size: int) -> np.ndarray:
    """Transformers rotates each row of a head with the one half a head on, and llama.cpp with its neighbour."""
    half = head_size // 2
    heads = range(0, len(projection), head_size)
    return projection[[head + row + offset for head in heads for row in range(half) for offset in (0, half)]]


if __name__ == "__main__":
    # File by file: a snapshot starts by listing the repository, which not every mirror of the hub can do.
    for file in ("config.json", "tokenizer.json", "tokenizer_config.json", WEIGHTS):
        snapshot = Path(hf_hub_download(MODEL, file)).parent
    convert(snapshot, Path(sys.argv[1]))
