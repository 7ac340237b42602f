"""Pre-trained language models, from a folder or the Hugging Face hub."""

from typing import Any

from pglc.errors import PglcError


def load_language_model(name: str, *, for_chat: bool) -> tuple[Any, Any]:
    """Its tokenizer and its network. Neither pickles nor the model's own code are loaded."""
    import huggingface_hub.constants
    import torch
    import transformers.utils.hub

    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True  # in a program that imported it before pglc
    transformers.utils.hub.SESSION_ID = "none"  # which is sent even with telemetry off
    transformers.logging.disable_progress_bar()
    try:
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model = transformers.AutoModelForCausalLM.from_pretrained(
            name, dtype=torch.bfloat16, use_safetensors=True, trust_remote_code=False
        )
    except (OSError, ValueError) as error:
        raise PglcError(f"cannot load the language model {name}: {error}") from error
    if for_chat and not tokenizer.chat_template:
        raise PglcError(f"{name} has no chat template; choose an instruction-tuned model")
    return tokenizer, model
