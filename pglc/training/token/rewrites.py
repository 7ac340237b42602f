"""The third stage of the data: a chat model's rewrites, if they compile and pass the sanitizers."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from pglc.errors import PglcError
from pglc.frontend.kernel_source import loops_of
from pglc.support.language_models import load_language_model
from pglc.toolchain.clang import run_tool
from pglc.training.token.programs import FUNCTION

_REQUESTS = (
    "Change this C function so that it computes a weighted average.",
    "Change this C function so that it also clips each result to a range.",
    "Change this C function so that it computes a squared distance.",
    "Rewrite this C function with different arithmetic in the loop.",
    "Change this C function so that it skips negative values.",
    "Simplify this C function.",
)
_BATCH, _MOST_NEW_TOKENS = 24, 160
_RUN_SECONDS = 10
_SANITIZERS = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-O0", "-w")
_SIZE, _WORDS = 8, 4096
_HARNESS = """
static void *ones(void) {{
    int *words = __builtin_malloc({words} * sizeof(int));
    for (int at = 0; at < {words}; at++) words[at] = 1;
    return words;
}}
const char *__asan_default_options(void) {{ return "detect_leaks=0"; }}
int main(void) {{ {call}; return 0; }}
"""


def rewrites(name: str, sources: Sequence[str], seed: int) -> Iterator[str]:
    """A rewrite of each source. The model is given the signature, and writes the body."""
    import torch

    tokenizer, model = load_language_model(name, for_chat=True)
    tokenizer.padding_side = "left"
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    torch.manual_seed(seed)
    for start in range(0, len(sources), _BATCH):
        batch, prompts = sources[start : start + _BATCH], []
        signatures = [each[: each.index("{") + 1] for each in batch]
        for at, (source, signature) in enumerate(zip(batch, signatures, strict=True)):
            turn = {"role": "user", "content": f"{_REQUESTS[at % len(_REQUESTS)]}\n```c\n{source}```"}
            chat = tokenizer.apply_chat_template([turn], add_generation_prompt=True, tokenize=False)
            prompts.append(f"{chat}```c\n{signature}")
        inputs = tokenizer(prompts, return_tensors="pt", padding=True, add_special_tokens=False)
        written = model.generate(**inputs, max_new_tokens=_MOST_NEW_TOKENS, do_sample=True, temperature=0.8)
        bodies = tokenizer.batch_decode(written[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        yield from (head + body.split("```")[0] for head, body in zip(signatures, bodies, strict=True))


def is_sound(source: str) -> bool:
    """It is run only if it is one function that calls nothing, on heap arrays of ones and sizes of eight."""
    if re.search(r"[#\"]|asm|attribute|_Pragma", source):
        return False
    with tempfile.TemporaryDirectory(prefix="pglc-") as scratch:
        file, program = Path(scratch, "rewrite.c"), str(Path(scratch, "rewrite"))
        file.write_text(source)
        try:
            loop = loops_of(file, FUNCTION, ["-w"])[0]
        except PglcError:
            return False
        outside = [each for each in loop.module.declarations if not each.startswith("@llvm.")]
        is_indirect = any(each.callee[0] != "@" for each in loop.flow.function.instructions if each.callee)
        if outside or len(loop.module.functions) > 1 or is_indirect:
            return False
        arguments = (
            {"ptr": "ones()", "float": "0.1f"}.get(each.type.split()[0], str(_SIZE))
            for each in loop.flow.function.signature.args
        )
        file.write_text(source + _HARNESS.format(words=_WORDS, call=f"{FUNCTION}({', '.join(arguments)})"))
        run_tool([sys.executable, "-m", "pglc", "-fno-pglc", *_SANITIZERS, str(file), "-lm", "-o", program])
        try:
            return not subprocess.run(
                [program], capture_output=True, timeout=_RUN_SECONDS, cwd=scratch
            ).returncode
        except subprocess.TimeoutExpired:
            return False
