"""A text as the model is given it in one direction."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile
from math import ceil

from seqedge.runtime.bundle.manifest import GenerationSettings, Manifest, Prompting, Route
from seqedge.runtime.bundle.templates import PromptPart, fill, parts_of
from seqedge.runtime.bundle.tensors import Source
from seqedge.runtime.languages.routes import PromptedRoute
from seqedge.runtime.tokenization import Tokenizer

_ROOM_TO_CHAT = 32  # tokens beside a translation's own, so that an answer with a preamble comes to its end


@dataclass(frozen=True)
class Prompt:
    source: Source  # the encoder's input, or all of a decoder-only model's prompt
    settings: GenerationSettings  # how the output starts and what it may hold
    shared: int = field(default=0, kw_only=True)  # leading tokens that the route's other prompts have too
    room: int | None = field(default=None, kw_only=True)  # output tokens, where the source doesn't tell
    most_characters: float | None = field(default=None, kw_only=True)  # a longer output may be cut off


def prompt_for(
    manifest: Manifest, tokenizer: Tokenizer, route: Route, text: str, terms: Mapping[str, str] | None = None
) -> Prompt:
    """`terms` has the translations that the text's terms must get, for a route that takes them."""
    if manifest.prompting:
        return _instruction(manifest, tokenizer, route, text, terms or {})
    return prompt_of(manifest, route, tokenizer.encode(route.prefix + text))


def prompt_of(manifest: Manifest, route: Route, source: list[int]) -> Prompt:
    """For the tokens of the route's prefix and a text."""
    settings = manifest.generation
    if tokens := manifest.language_tokens:
        assert route.source_token is not None and route.target_token is not None
        source = [*source, route.source_token] if tokens.source_last else [route.source_token, *source]
        if tokens.target_starts:
            settings = replace(settings, start_token=route.target_token, forced_first_token=None)
        else:
            settings = replace(settings, forced_first_token=route.target_token)
    return Prompt(source, settings)


def answer_tokens(manifest: Manifest, tokenizer: Tokenizer, prompt: Prompt, text: str) -> list[int]:
    """`text` as the model would write it. After a prompt that ends in "German:", it starts with a space."""
    if manifest.spec.decoder_only and text[:1].strip():
        before, bare = int(prompt.source[-1]), tokenizer.encode_target(text)
        end = tokenizer.decode([before])  # empty for a special token
        is_control = tokenizer.token_text(before, target=True) in tokenizer.special_tokens
        is_joined = tokenizer.decode([before, *bare]) == end + text  # some tokenizers add the space
        return (
            tokenizer.encode_target(f" {text}") if end[-1:].strip() and is_joined and not is_control else bare
        )
    return tokenizer.encode_target(text)


def ending_with_its_line(manifest: Manifest, tokenizer: Tokenizer, prompt: Prompt) -> Prompt:
    """After "German:", a base model writes the translation, and then goes on with a line of its own."""
    if not (manifest.spec.decoder_only and manifest.prompting) or manifest.prompting.has_chat:
        return prompt
    if not tokenizer.decode(list(prompt.source[-2:])).rstrip(" ").endswith(":"):
        return prompt
    endings = (mark + line for mark in ("", *".?!。") for line in ("\n", "\n\n"))
    last = {
        token: tokenizer.decode([token]) for text in endings for token in tokenizer.encode_target(text)[-1:]
    }
    breaks = [token for token, text in last.items() if text.endswith("\n")]  # some vocabularies have none
    settings = replace(
        prompt.settings,
        end_tokens=tuple(dict.fromkeys((*prompt.settings.end_tokens, *breaks))),
        banned_first_tokens=(*prompt.settings.banned_first_tokens, *breaks),
    )
    return replace(prompt, settings=settings)


def prompt_parts(prompting: Prompting, route: Route, text: str, terms: Mapping[str, str]) -> list[PromptPart]:
    """A whole prompt. A route without a request is a plain message: its prefix, and the text."""
    message, values = [PromptPart(route.prefix + text, False)], {}
    if isinstance(route, PromptedRoute):
        template = route.for_terms if terms and route.for_terms else route.template
        values = route.languages_in(template)
        lines = (fill(template.term, {"term": term, "translation": terms[term]}) for term in terms)
        given = {"text": [PromptPart(text, False)], "terms": [PromptPart("\n".join(lines), False)]}
        message = _filled(template.text, values, given)
    return _filled(prompting.chat, values, {"text": _trimmed(message) if prompting.trims else message})


def as_text(parts: list[PromptPart]) -> str:
    return "".join(text for text, _ in parts)


def _instruction(
    manifest: Manifest, tokenizer: Tokenizer, route: Route, text: str, terms: Mapping[str, str]
) -> Prompt:
    from seqedge.runtime.tokenization.prompted import PromptTokenizer

    prompting, settings = manifest.prompting, manifest.generation
    assert prompting and isinstance(tokenizer, PromptTokenizer)
    source = tokenizer.encode_prompt(prompt_parts(prompting, route, text, terms), prompting.framed)
    source = source or [settings.start_token]
    example = prompt_parts(prompting, route, "A", {})
    bare = tokenizer.encode_fixed(as_text(example), prompting.framed)
    sample = _sample_of(route.target)
    per_letter = len(tokenizer.encode_fixed(sample)) / max(len(sample), 1)
    letters = max(len(text), 2 * len(text.encode()) // 3)  # a Chinese character is worth several
    room = max(3 * (len(source) - len(bare) + 1), ceil(2.5 * per_letter * letters)) + _ROOM_TO_CHAT
    if not manifest.spec.decoder_only:
        return Prompt(source, settings, room=room)
    # A space before the text belongs to its first word, and other tokens may merge with that too.
    before = as_text(list(takewhile(lambda part: part.is_template, example))).rstrip(" ")
    together = zip(tokenizer.encode_fixed(before, prompting.framed), bare, source[:-1], strict=False)
    shared = len(list(takewhile(lambda tokens: len(set(tokens)) == 1, together)))
    return Prompt(source, replace(settings, start_token=source[-1]), shared=shared, room=room)


def _sample_of(language: str | None) -> str:
    """Some of its words. A vocabulary that was made for English spells Tamil byte by byte."""
    from seqedge.runtime.languages.libraries import known_locale

    data = known_locale(language) if language else None
    return " ".join(data.calendar["days wide"]) if data else ""


def _filled(
    template: str, values: Mapping[str, str], given: Mapping[str, list[PromptPart]]
) -> list[PromptPart]:
    parts: list[PromptPart] = []
    for text, name in parts_of(template):
        for part in (PromptPart(text + values.get(name or "", ""), True), *given.get(name or "", ())):
            if parts and parts[-1].is_template and part.is_template:
                part = PromptPart(parts.pop().text + part.text, True)
            parts.append(part)
    return parts


def _trimmed(message: list[PromptPart]) -> list[PromptPart]:
    message = list(message)
    for at, strip in ((0, str.lstrip), (-1, str.rstrip)):
        while message and not strip(message[at].text):
            del message[at]
        if message:
            message[at] = message[at]._replace(text=strip(message[at].text))
    return message
