"""`hf:NAME`: a causal Hugging Face language model, reading each shared prefix once."""

import copy
import functools
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lmtrain.errors import InputError, require
from lmtrain.formats.fingerprint import fingerprint
from lmtrain.runtime.console import notes, progress
from lmtrain.text.policy import EOS
from rescore.context import Context, alone
from rescore.scorers import Coverage, Scorer, WordScore
from rescore.scorers.prefix_tree import PrefixTree, pack
from rescore.text.folding import is_unspaced
from rescore.text.tokens import is_noise

if TYPE_CHECKING:
    from torch import Tensor

TREE_NODES = 256
"""Attention is quadratic in a tree's size; at this size it is still a few percent of the work."""
GPU_LOGITS = 1 << 28
"""The most logits in one batch on a GPU (1 GiB in float32). On a CPU a batch is one tree."""
CONTEXT_WORDS = 25
_OPTIONS = ("case", "context", "device", "dtype")
_MODEL_FILES = ("*.safetensors", "pytorch_model*.bin", "config.json", "tokenizer.*")
_STOPPED = re.compile(r"[.?!…。？！।؟۔][\"'”’»)]*$")
_PRONOUN = re.compile(r"(?<!\S)i(?![^\s'])")


def load(argument: str) -> "HuggingFaceScorer":
    """Open `NAME[,case=keep][,context=0][,device=cpu][,dtype=bfloat16]`."""
    name, *settings = re.split(r",(?=\w+=)", argument)
    options = dict(setting.split("=", 1) for setting in settings)
    if not name or not options.keys() <= set(_OPTIONS):
        raise InputError(
            f"hf:{argument}: expected hf:NAME[,OPTION=VALUE], with options {', '.join(_OPTIONS)}"
        )
    torch, transformers = require("torch", "neural"), require("transformers", "neural")
    dtype = options.get("dtype", "float32")
    if dtype not in ("float32", "bfloat16", "float16"):
        raise InputError(f"hf:{argument}: dtype must be float32, bfloat16 or float16")
    if not (words := options.get("context", str(CONTEXT_WORDS))).isdecimal():
        raise InputError(f"hf:{argument}: context must be a number of words, such as 25 or 0")
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model = transformers.AutoModelForCausalLM.from_pretrained(
            name, dtype=getattr(torch, dtype), trust_remote_code=False
        )
        model.to(options.get("device") or torch.accelerator.current_accelerator(True) or "cpu")
    except Exception as error:  # The hub, tokenizers, safetensors and torch each raise their own.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"hf:{name}: cannot load it as a causal model: {cause}") from error
    if model.device.type == "cpu" and dtype == "float32":
        use_onednn(model)
    case = options.get("case", "sentence")
    scorer = HuggingFaceScorer(model, tokenizer, case=case, context_words=int(words))
    if os.path.isdir(name):
        scorer.spec = ",".join([f"hf:{os.path.abspath(name)}", *settings])
        files = (file for pattern in _MODEL_FILES for file in Path(name).glob(pattern))
        scorer.fingerprint = fingerprint(*sorted(files))
    return scorer


def use_onednn(model: Any) -> None:
    """Send a float32 model's matrix products to oneDNN, as torch's own compiler does.

    The default library, MKL, runs at half the speed on AMD processors.
    """
    import torch
    from transformers.pytorch_utils import Conv1D

    vectorised = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    if not (vectorised and hasattr(torch.ops.mkldnn, "_linear_pointwise")):
        return

    for module in model.modules():
        if type(module) is Conv1D:
            module.weight.data = module.weight.data.T.contiguous().T
            module.forward = functools.partial(_linear, module.weight.T, module.bias)  # type: ignore[method-assign]
        elif type(module) is torch.nn.Linear:
            module.forward = functools.partial(_linear, module.weight, module.bias)  # type: ignore[method-assign]


def _linear(weight: "Tensor", bias: "Tensor | None", x: "Tensor") -> "Tensor":
    import torch

    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


def sentence_case(text: str) -> str:
    """Write single-case text as prose is written. Mixed-case text is left alone."""
    if not (text.isupper() or text.islower()):
        return text
    return _PRONOUN.sub("I", text.capitalize())


def with_stop(text: str) -> str:
    """End a sentence as prose does, unless it has been ended."""
    if _STOPPED.search(text):
        return text
    return text + ("。" if text and is_unspaced(text[-1]) else ".")


def _document_start(tokenizer: Any) -> list[int]:
    """What comes before plain text. A chat model's `bos_token` may open a turn instead."""
    if added := tokenizer("")["input_ids"][:1]:
        return list(added)
    if "<|endoftext|>" in tokenizer.get_added_vocab():
        return [tokenizer.convert_tokens_to_ids("<|endoftext|>")]
    if tokenizer.chat_template and (line := tokenizer("\n", add_special_tokens=False)["input_ids"]):
        return list(line)
    return [tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id]


class HuggingFaceScorer(Scorer):
    """Scores ln P(text and its final stop | the end of the previous utterance).

    The column `_tokens` counts the tokens that were scored.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        *,
        case: str = "sentence",
        context_words: int = CONTEXT_WORDS,
    ) -> None:
        if case not in ("sentence", "keep"):
            raise InputError(f"hf: case must be sentence or keep, not {case!r}")
        if tokenizer.eos_token_id is None:
            raise InputError(f"hf:{model.name_or_path}: has no end token; use a causal model")
        self.model, self.tokenizer, self.case = model.eval(), tokenizer, case
        self.context_words = context_words
        self._start = _document_start(tokenizer)
        self._end: list[int] = []
        config = model.config.get_text_config()
        # A tree's mask replaces the model's own, so no path may outgrow a sliding window.
        limits = ("max_position_embeddings", "sliding_window", "window_size")
        known = [getattr(config, key, None) or 0 for key in limits]
        self._window = min((limit for limit in known if limit > 1), default=1024)
        self._vocabulary_size = config.vocab_size
        self.shares_prefixes = self._follows_tree_masks()
        if not self.shares_prefixes:
            notes.info("this model cannot share prefixes, so each hypothesis is read whole")

    def as_in_version_1(self) -> "HuggingFaceScorer":
        """Version 1 weights were tuned on bare texts between the start and end tokens."""
        scorer, tokenizer = copy.copy(self), self.tokenizer
        scorer.context_words, scorer._end = 0, [tokenizer.eos_token_id]
        scorer._start = scorer._end if tokenizer.bos_token_id is None else [tokenizer.bos_token_id]
        return scorer

    def spell(self, text: str) -> str:
        """The text as the model sees it."""
        return self._as_prose(text) if self._end else with_stop(self._as_prose(text))

    def _as_prose(self, text: str) -> str:
        text = " ".join(word for word in text.split(" ") if not is_noise(word))
        return sentence_case(text) if self.case == "sentence" else text

    def score(self, texts: Sequence[str]) -> ArrayLike:
        return self.columns(texts)[""]

    def columns(self, texts: Sequence[str]) -> dict[str, ArrayLike]:
        return self.columns_in_context(texts, alone(len(texts)))

    def columns_in_context(self, texts: Sequence[str], context: Context) -> dict[str, ArrayLike]:
        if not texts:
            return {"": np.zeros(0), "_tokens": np.zeros(0)}
        before = context.previous[context.owners].tolist()
        endings = {i: self._ending(context.heard[i]) if i >= 0 else "" for i in set(before)}
        prompts = dict(zip(endings, self._encode(list(endings.values()))["input_ids"], strict=True))
        spelled = [
            " " * (bool(endings[i]) and not is_unspaced(text[0])) + text
            for i, text in zip(before, map(self.spell, texts), strict=True)
        ]
        encoded = self._encode(spelled)["input_ids"]
        scores = self._token_scores([prompts[i] for i in before], encoded)
        totals = [each.sum(dtype=np.float64) for each in scores]
        return {"": np.array(totals), "_tokens": np.array([len(ids) for ids in encoded])}

    def _ending(self, text: str) -> str:
        """The last words of an utterance. Without spaces, a word is taken for ten characters."""
        if not (self.context_words and text):
            return ""
        words = self.spell(text).split(" ")[-self.context_words :]
        return " ".join(words)[-10 * self.context_words :]

    def coverage(self, texts: Sequence[str]) -> Coverage:
        recased = self.case == "sentence" and any(sentence_case(text) != text for text in texts)
        return Coverage(changes=["put in sentence case"] if recased else [])

    def word_scores(self, text: str) -> list[WordScore]:
        spelled = self.spell(text)
        encoded = self._encode([spelled], return_offsets_mapping=True)
        (scores,) = self._token_scores([[]], encoded["input_ids"])
        words = [word for word in text.split(" ") if word and not is_noise(word)]
        # The stop that was added stands for the end of the sentence.
        starts = [match.start() for match in re.finditer(" ", spelled)][: len(words) - 1]
        starts += [len(self._as_prose(text))] * bool(words)
        ends = [end for _, end in encoded["offset_mapping"][0]] + [len(spelled) + 1] * len(
            self._end
        )
        totals = np.bincount(np.searchsorted(starts, ends), scores, len(words) + 1).tolist()
        return list(map(WordScore, [*words, EOS], totals))

    def _encode(self, texts: list[str], **options: bool) -> Any:
        # A transcript that spells out a special token is still just text.
        return self.tokenizer(
            texts, add_special_tokens=False, split_special_tokens=True, verbose=False, **options
        )

    def _token_scores(
        self, prompts: list[list[int]], encoded: list[list[int]]
    ) -> list[NDArray[np.float32]]:
        """For each sequence, the log probability of every token after its prompt."""
        windows = [
            list(self._windows([*self._start, *prompt], [*ids, *self._end]))
            for prompt, ids in zip(prompts, encoded, strict=True)
        ]
        pieces = [tokens for each in windows for tokens, _ in each]
        scores = iter(self._predict(pieces, self.shares_prefixes))
        nothing = np.zeros(0, np.float32)
        return [
            np.concatenate([nothing, *(next(scores)[-new:] for _, new in each)]) for each in windows
        ]

    def _windows(self, given: list[int], scored: list[int]) -> Iterator[tuple[list[int], int]]:
        """Half-overlapping pieces that fit the model, each with its count of new predictions."""
        given = given[-max(1, self._window // 2) :]
        tokens = given + scored
        done, end = len(given), min(len(tokens), self._window + 1)
        while done < len(tokens):
            yield tokens[max(0, end - self._window - 1) : end], end - done
            done, end = end, min(len(tokens), end + self._window // 2)

    def _predict(self, sequences: list[list[int]], share: bool) -> list[NDArray[np.float32]]:
        """The log probability of each token after the first."""
        import torch

        inputs = [sequence[:-1] for sequence in sequences]
        trees = list(pack(inputs, min(TREE_NODES, self._window) if share else 0))
        trees.sort(key=lambda tree: -len(tree.tokens))
        results = [np.zeros(0, np.float32)] * len(sequences)
        for batch in progress(list(self._batches(trees)), "neural model"):
            with torch.inference_mode():
                for tree, logits in zip(batch, self._logits(batch, share), strict=True):
                    nodes = list(itertools.chain.from_iterable(tree.paths.values()))
                    targets = [token for index in tree.paths for token in sequences[index][1:]]
                    # A few rows at a time, so that the exponentials stay in the CPU's cache.
                    rows = logits.split(8 if logits.is_cpu else len(logits))
                    norms = torch.cat([part.float().logsumexp(-1) for part in rows])
                    scores = (logits[nodes, targets].float() - norms[nodes]).cpu().numpy()
                    ends = np.cumsum([len(path) for path in tree.paths.values()])
                    for index, part in zip(tree.paths, np.split(scores, ends[:-1]), strict=True):
                        results[index] = part
        return results

    def _batches(self, trees: list[PrefixTree]) -> Iterator[list[PrefixTree]]:
        """Group trees, which come largest first."""
        on_cpu = self.model.device.type == "cpu"
        nodes = TREE_NODES if on_cpu else GPU_LOGITS // self._vocabulary_size
        start = 0
        while start < len(trees):
            size = max(1, min(nodes, 32 * TREE_NODES) // len(trees[start].tokens))
            yield trees[start : start + size]
            start += size

    def _logits(self, trees: list[PrefixTree], share: bool) -> "Tensor":
        import torch

        width = max(len(tree.tokens) for tree in trees)

        def padded(rows: list[list[int]]) -> "Tensor":
            full = [row + [0] * (width - len(row)) for row in rows]
            return torch.tensor(full, device=self.model.device)

        inputs = {"input_ids": padded([tree.tokens for tree in trees])}
        if share:
            seen = torch.from_numpy(np.stack([tree.attention(width) for tree in trees]))[:, None]
            mask = torch.zeros(seen.shape, dtype=self.model.dtype)
            mask.masked_fill_(~seen, torch.finfo(self.model.dtype).min)
            inputs["attention_mask"] = mask.to(self.model.device)
            inputs["position_ids"] = padded([tree.depths for tree in trees])
        else:
            # Padding comes last, where a causal model cannot see it.
            inputs["attention_mask"] = torch.ones_like(inputs["input_ids"])
        return self.model(**inputs, use_cache=False).logits

    def _follows_tree_masks(self) -> bool:
        """Try it: recurrent models, and those that take positions from the row, do not."""
        import torch

        rng = np.random.default_rng(0)
        tails = rng.integers(self._vocabulary_size, size=(3, min(6, self._window - 1))).tolist()
        probes = [[self._start[0], tails[0][0], *tail] for tail in tails]
        plain = np.array(self._predict(probes, share=False))
        # Any sequence's first prediction is the same, unless the model looks ahead.
        tolerance = 1e-3 if self.model.dtype == torch.float32 else 0.5
        if np.ptp(plain[:, 0]) > tolerance:
            raise InputError(f"hf:{self.model.name_or_path}: sees later words; use a causal model")
        try:
            shared = np.array(self._predict(probes, share=True))
        except (ValueError, TypeError, RuntimeError, IndexError):
            return False
        return bool(np.abs(shared - plain).max() <= tolerance)
