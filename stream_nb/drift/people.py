"""Finds where people's names and passwords stand. They look like products' names and codes."""

from functools import cache
from inspect import unwrap
from typing import Final

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, step
from stream_nb.content import pack
from stream_nb.drift.tables import Record, Table
from stream_nb.text import flags
from stream_nb.text.tokens import Bytes, Tokeniser, combine

Cues = NDArray[np.uint64]
"""A hash table of the keys of cues, each with its kind in place of the lowest bits."""

# A WEAK cue has other uses, so it takes a full name or a code. One that is AFTER follows its name.
_PERSON, _TITLE, _SECRET, _WEAK, _AFTER, _ENDS_PHRASE = (np.uint64(1 << bit) for bit in range(6))
_KINDS: Final = np.uint64(63)
_CUES: Final = {
    _PERSON: """hi hello hey dear good_morning good_afternoon regards thanks thank_you thx cheers
        best sincerely yours wishes name_is colleague agent spoke_to spoke_with talked_to hallo
        liebe lieber grüße grüßen gruß danke bonjour salut cher chère cordialement merci hola
        estimado estimada saludos atentamente gracias olá prezado prezada atenciosamente obrigado
        obrigada ciao gentile saluti grazie beste groet groeten hej hälsningar hilsen pozdrawiam
        здравствуйте уважением спасибо""",
    _PERSON | _TITLE: "mr mrs ms dr prof cc attn herr herrn frau madame monsieur mme sr sra",
    _PERSON | _WEAK: "this_is i_am i_m behalf_of signed ich_bin je_suis soy",
    _AFTER: "said told wrote promised advised sagte schrieb dijo disse",
    _SECRET | _WEAK: "pass pin key token otp",
    _SECRET: """password passwords passwd pwd pw passcode passphrase secret credentials username
        passwort kennwort de_passe mdp contraseña clave senha wachtwoord lösenord adgangskode
        passord salasana hasło heslo şifre пароль 密码 密碼 パスワード 비밀번호""",
}
NAME_WORDS: Final = 4  # At most, in a person's name.
SIGNATURE: Final = 30  # The last tokens of a text.
LEAST_PASSWORD: Final = 6  # Bytes.
NEAR_SECRET: Final = 8  # Tokens between a password and the word for it, at most.
_SMALL_A, _HYPHEN, _UNDERSCORE, _SPACE, _AT = b"a-_ @"


@cache
def cue_table() -> Cues:
    """A phrase is known by its last two tokens, and its last token says that it may end one."""
    cues = [(kind, cue.replace("_", " ")) for kind in _CUES for cue in _CUES[kind].split()]
    batch = Tokeniser()([pack("", cue) for _, cue in cues])
    table = np.zeros(1 << (len(cues).bit_length() + 4), np.uint64)
    for number, (kind, _) in enumerate(cues):
        *others, last = batch.tokens["key"][batch.first[number] : batch.first[number + 1], None]
        phrase = [(last, _ENDS_PHRASE), (unwrap(combine)(others[-1], last), kind)] if others else []
        for (key,), bit in phrase or [(last, kind)]:
            table[unwrap(_slot)(table, key)] |= key & ~_KINDS | bit
    return table


@inlined
def _slot(cues: Cues, key: np.uint64) -> np.uint64:
    last = np.uint64(len(cues) - 1)
    at = key // (_KINDS + np.uint64(1)) & last
    while cues[at] and cues[at] ^ key > _KINDS:
        at = at + np.uint64(1) & last
    return at


@step
def _name_length(tokens: Table, is_introduced: bool | np.bool_) -> int:
    """How many of the first tokens are a person's name.

    Straight after its cue a name is any run of capitals. After a comma or at the start of a line
    it must stand alone, or "Hello, Widget is down" would hide a product.
    """
    capitals = 0
    for length in range(1, min(len(tokens), NAME_WORDS) + 1):
        has = tokens[length - 1].flags
        if has & flags.DIGIT:
            break
        capitals += capitals == length - 1 and has & (flags.CAPITAL | flags.UNSPACED) != 0
        gap = tokens[length].flags if length < len(tokens) else flags.LINE_START
        if gap & flags.LINE_START or (gap & flags.AFTER_PUNCTUATION and gap & flags.AFTER_SPACE):
            if capitals == length or (length <= 2 and (is_introduced or gap & flags.LINE_START)):
                return length
            break
    return capitals if is_introduced else 0


@step
def _is_password(data: Bytes, token: Record) -> bool:
    """Whether a word mixes kinds of characters. Capitals with a hyphen are an error's code."""
    has_small = has_hyphen = False
    for at in range(token.start, token.end):
        has_small |= data[at] >= _SMALL_A
        has_hyphen |= data[at] == _HYPHEN or data[at] == _UNDERSCORE
    if token.flags & flags.DIGIT:
        return bool(has_small or (not has_hyphen and token.end - token.start >= LEAST_PASSWORD))
    return has_small and token.flags & flags.INNER_CAPITAL != 0


@inlined
def _follows_dashes(data: Bytes, token: Record) -> bool:
    end = token.start - (data[token.start - 1] == _SPACE)
    return bool(end > 2 and data[end - 1] == data[end - 2] == _HYPHEN)


@step
def mark_private(data: Bytes, tokens: Table, cues: Cues, marks: NDArray[np.bool_]) -> None:
    """Mark the tokens of a subject and a text that may be a person's name or a secret."""
    for i in range(len(tokens)):
        marks[i] = False
    cue = np.uint64(0)  # Of the token before.
    for i in range(len(tokens)):
        token, left, length = tokens[i], len(tokens) - i, 0
        starts_line = token.flags & (flags.LINE_START | flags.PART_START) == flags.LINE_START
        is_handle = (token.flags & flags.AFTER_SPACE != 0) & (data[token.start - 1] == _AT)
        if cue & (_SECRET | _WEAK) == _SECRET or is_handle:
            length = 2  # As in "password is sunflower" and "@kim.lee".
        elif cue & _PERSON:
            is_apart = token.flags & (flags.AFTER_PUNCTUATION | flags.LINE_START)
            is_closing = i > NAME_WORDS and left <= 2 * NAME_WORDS
            length = _name_length(tokens[i:], bool(cue & _TITLE or is_closing or not is_apart))
            length *= not cue & _WEAK or (length > 1 and token.flags & flags.CAPITAL != 0)
            marks[i - 1] |= length > 0
        elif left <= SIGNATURE and (starts_line or _follows_dashes(data, token)):
            length = _name_length(tokens[i:], np.False_)
        for near in range(i, i + min(length, left)):
            marks[near] = True
        cue = cues[_slot(cues, token.key)] & _KINDS
        if cue & _ENDS_PHRASE and i:
            cue |= cues[_slot(cues, combine(tokens[i - 1].key, token.key))] & _KINDS
        if cue & _AFTER and i > 1 and tokens[i - 2].flags & tokens[i - 1].flags & flags.CAPITAL:
            marks[i - 2] = marks[i - 1] = True
        if cue & _SECRET:
            for near in range(max(i - NEAR_SECRET, 0), min(i + NEAR_SECRET + 1, len(tokens))):
                marks[near] |= _is_password(data, tokens[near])
