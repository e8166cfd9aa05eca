"""A language model of 100 KB in llama.cpp's GGUF format, which answers anything with SENTENCE.

Its one layer adds nothing, so each token depends only on the last. Every word has an axis of its own, from which
the output matrix points at the next word. All other tokens share the first axis, and so lead to the first word.
"""
import struct

SENTENCE = " Hello from a tiny llama"
WIDTH, ALIGNMENT = 32, 32
UINT32, INT32, FLOAT32, STRING, ARRAY = 4, 5, 6, 8, 9
NORMAL, UNKNOWN, CONTROL, BYTE = 1, 2, 3, 6
END = 2


def _typed(value):
    """GGUF's number for the type, and the bytes."""
    if isinstance(value, str):
        return STRING, struct.pack("<Q", len(value.encode())) + value.encode()
    if isinstance(value, float):
        return FLOAT32, struct.pack("<f", value)
    if isinstance(value, int):
        return UINT32, struct.pack("<I", value)
    kind = INT32 if isinstance(value[0], int) else _typed(value[0])[0]
    return ARRAY, struct.pack("<IQ", kind, len(value)) + b"".join(_typed(each)[1] for each in value)


def _axis(number, length=1.0):
    return [length * (each == number) for each in range(WIDTH)]


def tiny_model():
    words = ["\u2581" + word for word in SENTENCE.split()]
    others = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    following = [_axis(None) for _ in others] + [_axis(number, 10.0) for number in range(len(words))]
    following[END] = _axis(len(words), 10.0)
    tensors = {
        "token_embd": [_axis(0) for _ in others] + [_axis(number + 1) for number in range(len(words))],
        "output": following,
        **{name: [[1.0] * WIDTH] for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm")},
        **{f"blk.0.{name}": [_axis(None)] * WIDTH
           for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")}}
    facts = {
        "general.architecture": "llama", "llama.context_length": 2048, "llama.block_count": 1,
        "llama.embedding_length": WIDTH, "llama.feed_forward_length": WIDTH, "llama.attention.head_count": 1,
        "llama.attention.layer_norm_rms_epsilon": 1e-5, "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": others + words, "tokenizer.ggml.scores": [0.0] * len(following),
        "tokenizer.ggml.token_type": [UNKNOWN, CONTROL, CONTROL] + [BYTE] * 256 + [NORMAL] * len(words)}

    head, data = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(facts)), b""
    for key, value in facts.items():
        kind, content = _typed(value)
        head += _typed(key)[1] + struct.pack("<I", kind) + content
    for name, rows in tensors.items():
        sizes = [WIDTH] if len(rows) == 1 else [WIDTH, len(rows)]
        head += _typed(f"{name}.weight")[1] + struct.pack(f"<I{len(sizes)}QIQ", len(sizes), *sizes, 0, len(data))
        data += b"".join(struct.pack(f"<{WIDTH}f", *row) for row in rows)
    return head + bytes(-len(head) % ALIGNMENT) + data
