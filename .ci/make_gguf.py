"""Downloads a SmolLM2 model from Hugging Face, and writes it as an 8-bit GGUF file for llama.cpp.

llama.cpp's own converter handles every architecture, and needs PyTorch for that. This one knows
only SmolLM2: Llama's layers, one file of bfloat16 weights, and a byte-level BPE tokenizer.
"""

import argparse
import json
from pathlib import Path
from typing import TypedDict

import gguf
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal
from huggingface_hub import snapshot_download
from numpy.typing import NDArray

ARCHITECTURE = gguf.MODEL_ARCH.LLAMA
QUANTIZATION = gguf.GGMLQuantizationType.Q8_0


class Config(TypedDict):
    """The fields of config.json that llama.cpp needs."""

    bos_token_id: int
    eos_token_id: int
    hidden_size: int
    intermediate_size: int
    max_position_embeddings: int
    num_attention_heads: int
    num_hidden_layers: int
    num_key_value_heads: int
    rms_norm_eps: float
    rope_theta: float


class AddedToken(TypedDict):
    id: int
    special: bool


class BytePairs(TypedDict):
    vocab: dict[str, int]
    merges: list[str]


class Tokenizer(TypedDict):
    """The fields of tokenizer.json that llama.cpp needs."""

    added_tokens: list[AddedToken]
    model: BytePairs


def add_dimensions(writer: gguf.GGUFWriter, config: Config) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer: gguf.GGUFWriter, config: Config, tokenizer: Tokenizer) -> None:
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=lambda token: ids[token])
    types = [gguf.TokenType.NORMAL] * len(tokens)
    for added in tokenizer["added_tokens"]:
        if added["special"]:
            types[added["id"]] = gguf.TokenType.CONTROL

    # These are llama.cpp's names for byte-level BPE, and for how SmolLM splits text before it.
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    # The first token is <|im_start|>, which the chat template writes itself.
    writer.add_add_bos_token(False)


def read_weights(tensor: LocalTensor) -> NDArray[np.float32]:
    """NumPy has no bfloat16, but one is the upper half of a float32."""
    if tensor.dtype != "BF16":
        raise SystemExit(f"the weights are {tensor.dtype}, and only BF16 can be converted")
    widened = np.asarray(tensor.mmap_bytes()).view("<u2").astype(np.uint32) << 16
    return widened.view(np.float32).reshape(tensor.shape)


def interleave_halves(weights: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Reorders each head's rows for llama.cpp's rotary embedding.

    Hugging Face rotates a row together with the one half a head further on, and llama.cpp with
    its neighbour. Without this the model loads, and writes nonsense.
    """
    halves = weights.reshape(heads, 2, -1, weights.shape[1])
    return halves.swapaxes(1, 2).reshape(weights.shape)


def add_tensors(writer: gguf.GGUFWriter, config: Config, file: Path) -> None:
    names = gguf.get_tensor_name_map(ARCHITECTURE, config["num_hidden_layers"])
    for source_name, tensor in SafetensorsLocal(file).tensors.items():
        name = names.get_name(source_name, try_suffixes=[".weight"])
        if name is None:
            raise SystemExit(f"{source_name} is not a tensor of a Llama model")

        weights = read_weights(tensor)
        if name.endswith("attn_q.weight"):
            weights = interleave_halves(weights, config["num_attention_heads"])
        if name.endswith("attn_k.weight"):
            weights = interleave_halves(weights, config["num_key_value_heads"])

        # llama.cpp takes the norms, which are the only vectors, as float32 alone.
        if weights.ndim == 1:
            writer.add_tensor(name, weights)
        else:
            writer.add_tensor(name, gguf.quantize(weights, QUANTIZATION), raw_dtype=QUANTIZATION)


def convert(folder: Path, output: Path) -> None:
    config: Config = json.loads((folder / "config.json").read_bytes())
    tokenizer: Tokenizer = json.loads((folder / "tokenizer.json").read_bytes())

    writer = gguf.GGUFWriter(output, gguf.MODEL_ARCH_NAMES[ARCHITECTURE])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    add_dimensions(writer, config)
    add_tokenizer(writer, config, tokenizer)
    add_tensors(writer, config, folder / "model.safetensors")

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="the model's name at Hugging Face")
    parser.add_argument("output", type=Path, help="the GGUF file to write")
    parser.add_argument("--downloads", help="where to keep the download (default: Hugging Face's cache)")
    arguments = parser.parse_args()

    files = ["config.json", "tokenizer.json", "model.safetensors"]
    folder = snapshot_download(arguments.model, cache_dir=arguments.downloads, allow_patterns=files)
    convert(Path(folder), arguments.output)


if __name__ == "__main__":
    main()
