"""Generates with a Llama checkpoint on the simulated CGRA, beside transformers.

python -m benchmarks.cgra_llama [MODEL] [--prompt TEXT] [--tokens 16] [--cgra vector]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pglc  # noqa: F401  (it turns off the hub's telemetry)

EXAMPLE = Path(__file__).parent.parent / "examples" / "llama"


def build(directory, cgra="vector"):
    compiler, operators, program = (
        [sys.executable, "-m", "pglc"],
        directory / "operators.o",
        directory / "llama",
    )
    subprocess.run(
        [*compiler, "-c", EXAMPLE / "operators.c", "--target=cgra", "--cgra", cgra, "-o", operators],
        check=True,
    )
    sources = [EXAMPLE / "llama.c", EXAMPLE / "checkpoint.c", operators]
    subprocess.run([*compiler, "-fno-pglc", *sources, "-lm", "-o", program], check=True)
    return program


def generate(program, checkpoint, precision, prompt, count):
    """The new tokens, and the run's statistics."""
    stats = program.with_name("stats.jsonl")
    command = [program, checkpoint, precision, str(count), *map(str, prompt)]
    output = subprocess.run(
        command, env=os.environ | {"PGLC_STATS": str(stats)}, stdout=subprocess.PIPE, check=True
    )
    return list(map(int, output.stdout.split())), list(map(json.loads, stats.read_text().splitlines()))


def reference(model, prompt, count):
    import torch

    tokens = list(prompt)
    with torch.no_grad():
        for _ in range(count):
            tokens.append(int(model(torch.tensor([tokens])).logits[0, -1].argmax()))
    return tokens[len(prompt) :]


def main():
    import torch
    from huggingface_hub import snapshot_download
    from transformers import AutoModelForCausalLM, AutoTokenizer

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-135M")
    parser.add_argument("--prompt", default="Once upon a time")
    parser.add_argument("--tokens", type=int, default=16)
    parser.add_argument("--cgra", default="vector")
    parser.add_argument("--precision", nargs="+", choices=["fp32", "int8"], default=["fp32", "int8"])
    arguments = parser.parse_args()
    checkpoint = arguments.model
    if not Path(checkpoint).is_dir():
        checkpoint = snapshot_download(checkpoint, allow_patterns=["*.json", "*.safetensors"])
    tokenizer = AutoTokenizer.from_pretrained(checkpoint)
    model = AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
    prompt = tokenizer(arguments.prompt).input_ids
    expected = reference(model, prompt, arguments.tokens)
    print(f"transformers: {tokenizer.decode(expected)!r}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        program = build(Path(scratch), arguments.cgra)
        for precision in arguments.precision:
            tokens, stats = generate(program, checkpoint, precision, prompt, arguments.tokens)
            with torch.no_grad():
                chosen = (
                    model(torch.tensor([prompt + tokens])).logits[0, len(prompt) - 1 : -1].argmax(-1).tolist()
                )
            calls = sum((Counter({row["device"]: row["calls"]}) for row in stats), Counter())
            print(f"{precision}: {tokenizer.decode(tokens)!r}")
            print(f"  {sum(map(int.__eq__, tokens, expected))} of {len(tokens)} tokens are the same")
            print(f"  {sum(map(int.__eq__, tokens, chosen))} are transformers' choice after the same text")
            print(
                f"  {sum(row.get('cycles', 0) for row in stats):,} cycles; loops run: {dict(calls)}",
                flush=True,
            )


if __name__ == "__main__":
    main()
