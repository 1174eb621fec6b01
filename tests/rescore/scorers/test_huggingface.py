import copy
import pickle

import numpy as np
import pytest

from rescore import Context, InputError, Rescorer, Weights, load_scorer
from rescore.scorers.huggingface import HuggingFaceScorer, sentence_case
from tests.rescore.toys import noisy_lists

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

TEXTS = ["", *noisy_lists(0, 12).texts, "the red", "the red", "a </s> b"]
SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
LLAMA = {"intermediate_size": 32, "num_key_value_heads": 2}


@pytest.fixture(scope="module")
def tokenizer():
    from tokenizers import ByteLevelBPETokenizer

    trained = ByteLevelBPETokenizer()
    trained.train_from_iterator(TEXTS, vocab_size=290, special_tokens=["</s>"], show_progress=False)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=trained._tokenizer, eos_token="</s>"
    )


def tiny(kind, **settings):
    torch.manual_seed(0)
    ends = {"bos_token_id": 0, "eos_token_id": 0}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=290, initializer_range=0.3, **SIZES, **ends, **settings
    )
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def one_at_a_time(model, tokenizer, text, prompt="", stop=".", start=(0,), end=()):
    given, scored = tokenizer([prompt, text + stop], split_special_tokens=True)["input_ids"]
    ids = torch.tensor([[*start, *given, *scored, *end]])
    with torch.no_grad():
        scores = model(ids).logits[0, :-1].log_softmax(-1).gather(1, ids[0, 1:, None])
    return scores[len(start) + len(given) - 1 :].sum().item()


@pytest.mark.parametrize(
    ("kind", "settings", "shares"),
    [
        ("gpt2", {}, True),
        ("llama", LLAMA, True),
        ("mistral", {**LLAMA, "sliding_window": 40}, True),
        ("bloom", {}, False),
        ("mamba", {}, False),
    ],
)
def test_scores_match_the_model_read_one_text_at_a_time(tokenizer, kind, settings, shares):
    model = tiny(kind, **settings)
    scorer = HuggingFaceScorer(model, tokenizer, case="keep")
    assert scorer.shares_prefixes == shares
    expected = [one_at_a_time(model, tokenizer, text) for text in TEXTS]
    assert scorer.score(TEXTS) == pytest.approx(expected, abs=1e-3)


def test_a_saved_model_by_name(tmp_path, tokenizer):
    model = tiny("gpt2")
    model.save_pretrained(tmp_path / "my, model")
    tokenizer.save_pretrained(tmp_path / "my, model")
    scorer = load_scorer(f"hf:{tmp_path}/my, model,device=cpu")
    expected = one_at_a_time(model, tokenizer, "The fox I see")
    assert scorer.score(["THE FOX <sil> I SEE"]) == pytest.approx([expected], abs=1e-3)
    words = scorer.word_scores("THE FOX I SEE")
    assert [each.word for each in words] == ["THE", "FOX", "I", "SEE", "</s>"]
    assert sum(each.log_prob for each in words) == pytest.approx(expected, abs=1e-3)
    assert words[0].log_prob == pytest.approx(scorer.word_scores("THE")[0].log_prob, abs=1e-4)
    assert [each.word for each in scorer.word_scores("")] == ["</s>"]


def test_text_longer_than_the_context_is_scored_whole(tokenizer):
    # With no layers and no positions, a prediction depends on the last token alone.
    models = [tiny("gpt2", n_positions=positions) for positions in (8, 200)]
    for model in models:
        model.transformer.h = torch.nn.ModuleList()
        model.transformer.wpe.weight.data.zero_()
        model.transformer.wte.weight.data = models[0].transformer.wte.weight.data
    text = " ".join(TEXTS[1:5])
    scorer = HuggingFaceScorer(models[0], tokenizer, case="keep")
    assert scorer.score([text]) == pytest.approx(
        [one_at_a_time(models[1], tokenizer, text)], rel=1e-5
    )


def test_a_model_that_sees_ahead_is_refused(tokenizer):
    with pytest.raises(InputError, match="causal"):
        HuggingFaceScorer(tiny("bert", intermediate_size=32), tokenizer)


@pytest.mark.parametrize("options", ["", ",speed=fast", ",dtype=int4"])
def test_bad_arguments_are_refused(tmp_path, options):
    with pytest.raises(InputError, match="hf:"):
        load_scorer(f"hf:{tmp_path}{options}")


def test_sentence_case():
    assert sentence_case("AND I SAID I'M IN") == sentence_case("and i said i'm in")
    assert sentence_case("AND I SAID I'M IN") == "And I said I'm in"
    assert sentence_case("the BBC") == "the BBC"


def test_a_folder_ships_with_its_weights(tmp_path, tokenizer):
    for part in (tiny("gpt2"), tokenizer):
        part.save_pretrained(tmp_path / "a/gpt")
    lm = load_scorer(f"hf:{tmp_path / 'a/gpt'},case=keep")
    Weights({"acoustic": 1, "lm1": 1}).for_models({"lm1": lm}).save(tmp_path / "a/weights.json")
    expected = lm.score(TEXTS[:5])
    del lm
    moved = (tmp_path / "a").rename(tmp_path / "b")
    rescorer = pickle.loads(pickle.dumps(Rescorer(moved / "weights.json")))
    assert rescorer.scorers["lm1"].score(TEXTS[:5]) == pytest.approx(expected)
    tiny("llama", **LLAMA).save_pretrained(moved / "gpt")
    with pytest.raises(InputError, match="is not the model"):
        Rescorer(moved / "weights.json")


def test_a_text_is_read_after_the_end_of_the_previous_utterance(tokenizer):
    model = tiny("gpt2")
    heard = ["A B THE RED FOX", "NOT THIS", "NOR THIS"]
    context = Context(["talk-9", "talk-10", "other-11"], heard, np.array([0, 1, 2]))
    scorer = HuggingFaceScorer(model, tokenizer, context_words=3)
    expected = [
        one_at_a_time(model, tokenizer, text, prompt)
        for text, prompt in [("I see", ""), (" I see", "the red fox."), ("I see", "")]
    ]
    found = scorer.columns_in_context(["I SEE"] * 3, context)[""]
    assert found == pytest.approx(expected, abs=1e-3)
    old = one_at_a_time(model, tokenizer, "I see", stop="", end=[0])
    found = scorer.as_in_version_1().columns_in_context(["I SEE"] * 3, context)[""]
    assert found == pytest.approx([old] * 3, abs=1e-3)


def test_a_sentence_is_stopped_once(tokenizer):
    scorer = HuggingFaceScorer(tiny("gpt2"), tokenizer)
    texts = ["YES", "Is it?", 'He said "no."', "你好"]
    assert list(map(scorer.spell, texts)) == ["Yes.", "Is it?", 'He said "no."', "你好。"]


def test_a_chat_model_is_given_no_chat_token(tokenizer):
    model, chat = tiny("gpt2"), copy.deepcopy(tokenizer)
    chat.bos_token, chat.chat_template = "</s>", "{{ bos_token }}user"
    expected = one_at_a_time(model, chat, "a b", start=chat("\n")["input_ids"])
    found = HuggingFaceScorer(model, chat, case="keep").score(["a b"])
    assert found == pytest.approx([expected], abs=1e-3)
