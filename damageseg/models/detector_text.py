"""Class names as the one caption that Grounding DINO reads: `[CLS] broken window . debris . [SEP]`."""

from collections.abc import Sequence
from dataclasses import dataclass

from tokenizers import Tokenizer

from damageseg.errors import UserError

# transformers' Grounding DINO has BERT's ids built in, and ends a phrase at any of these.
PAD, UNKNOWN, START, END, FULL_STOP, QUESTION_MARK = 0, 100, 101, 102, 1012, 1029
DELIMITERS = {PAD, START, END, FULL_STOP, QUESTION_MARK}


@dataclass(frozen=True)
class Caption:
    ids: list[int]
    spans: list[slice]  # each name's tokens


def caption(names: Sequence[str], tokenizer_json: str, limit: int) -> Caption:
    tokenizer = Tokenizer.from_str(tokenizer_json)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    ids, spans = [START], []
    named: dict[tuple[int, ...], str] = {}
    for name in names:
        tokens = tokenizer.encode(name.lower().replace("_", " "), add_special_tokens=False).ids
        # A full stop inside a name would make two classes of it, and shift all later ones.
        phrase = tuple(token for token in tokens if token not in DELIMITERS)
        if set(phrase) <= {UNKNOWN}:
            raise UserError(f"The detector can read no word in {name!r}. Name it in plain English.")
        if phrase in named:
            raise UserError(f"{named[phrase]!r} and {name!r} read the same to the detector. Rename one.")
        named[phrase] = name
        spans.append(slice(len(ids), len(ids) + len(phrase)))
        ids += [*phrase, FULL_STOP]
    if len(ids := [*ids, END]) > limit:  # the model would cut the last names off in silence
        raise UserError(
            f"The {len(names)} names make a text of {len(ids)} tokens, and the detector reads {limit}. "
            "Use fewer or shorter names."
        )
    return Caption(ids, spans)
