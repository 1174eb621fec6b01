"""Loading a Hugging Face speech model and its processor."""

from typing import Any

from lmtrain.errors import InputError, require


def load_pretrained(model_class: str, name: str, device: str, extra: str) -> tuple[Any, Any, Any]:
    """Return the model, feature extractor and tokenizer of a hub name or a folder."""
    torch = require("torch", extra)
    transformers = require("transformers", extra)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model, loading = getattr(transformers, model_class).from_pretrained(
            name, dtype=torch.float32, output_loading_info=True
        )
        extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{name}: cannot load it for the {extra} decoder ({_first_line(error)}); "
            "--model takes a Hugging Face name or a folder"
        ) from error
    # Transformers fills missing weights with random numbers. The mask is used only in training.
    if missing := sorted(key for key in loading["missing_keys"] if "masked_spec" not in key):
        raise InputError(f"{name}: has no weights for {missing[0]}; give a trained recogniser")
    try:
        model.to(device)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"cannot use the device {device!r}: {_first_line(error)}") from error
    return model.eval().requires_grad_(False), extractor, tokenizer


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
