"""The guess at what each column is for, with the reason for it."""

import re
from collections import Counter
from itertools import pairwise

from backend.catalog import vocabulary
from backend.catalog.availability import availability_column
from backend.catalog.errors import quoted
from backend.catalog.labels import folded, truth_of
from backend.catalog.lists import (
    holds_objects,
    is_bracketed,
    read_vector,
    split_tags,
    tag_separator,
)
from backend.catalog.notation import holds_price, looks_numeric
from backend.catalog.numbers import odd_unit
from backend.catalog.table import UNDECIDED, Guess, Values, having
from backend.catalog.vocabulary import FEATURE_ROLES, Role, ending, is_id_name, is_price_name, words
from linbai.limits import MAX_CELLS

_LINK = re.compile(
    r"[a-z][a-z0-9+.-]*://.*|www\.\S+|\.{0,2}/\S+|[^\s@]+@[^\s@]+"
    r"|.+\.(jpe?g|png|gif|webp|avif|svg|mp[34]|pdf|html?)",
    re.IGNORECASE,
)
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?[ -][a-z]{3,9}[ -]\d{2,4}"
    r"|[a-z]{3,9}\.? \d\d?, \d{4})([ T]\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
# Days since 1900, as a spreadsheet stores a date.
_DAY_NUMBER = re.compile(r"[1-5]\d{4}(\.\d+)?")
_DIGIT = re.compile(r"\d")
_PADDED = re.compile(r"0\d")
_WHOLE_NUMBERS = re.compile(r"[0-9]+(,[0-9]+)+")
_COMMA_OUTSIDE_NUMBER = re.compile(r"(?<!\d),|,(?!\d)")
_REMARK = re.compile(r"(?<=\w) ?\([^()]*\)$")
_INDEX_NAME = re.compile(r"|unnamed_\d+|index|idx|row|row_number|no|nr|pos|position|(sort_)?order")
# As in tt0111161, SKU-1042 or a UUID.
_CODE = re.compile(r"[A-Za-z]{1,6}[-_]?\d{3,}|[0-9a-fA-F-]{24,36}")
# Up to this many levels, one repeat makes a category; beyond it, levels must average two arms.
_FEW_LEVELS = 12

_ALL_DIFFERENT = "text that differs for every arm"
_CATEGORY = Guess("category", "labels that repeat")
_RARE_LABELS = Guess("payload", "labels that seldom repeat")
_STRUCTURE = Guess("payload", "structured data")
_TAGS = Guess("tags", "several labels in a cell")


def guess_roles(columns: list[Values], features: set[int] | None) -> None:
    """Give a role to each column that has none. `features` are the only ones, if they are given."""
    declared = columns[0].table.declared
    for column in features or ():
        columns[column].asked_for = True
    if stock := availability_column(columns):
        stock.guess = stock.guess if stock.asked_for else Guess("availability", "by its name")
    for column, given in declared.items():
        if given.role == "id" and not columns[column].asked_for and not having(columns, "id"):
            columns[column].guess = given
    free = [v for v in columns if not (v.asked_for or v is stock) and v.column not in declared]
    if not having(columns, "id") and (found := _guess_id(free)):
        found.guess = Guess("id", "by its name")
        free.remove(found)
    if not having(columns, "name") and (found := _guess_name(free)):
        found.guess = Guess("name", "by its name")
    for values in (values for values in columns if values.guess is UNDECIDED):
        given = declared.get(values.column, UNDECIDED)
        if features is not None and not values.asked_for:
            values.guess = Guess("payload", "not among the chosen features")
        elif given.role in FEATURE_ROLES or (given.role == "payload" and not values.asked_for):
            values.guess = given
        elif not values.filled:
            values.guess = Guess("ignored", "empty")
        else:
            guess = None if values.asked_for else _not_a_feature(values)
            values.guess = guess or _as_list(values) or _as_number(values) or _as_text(values)

    # With nothing named so, text that tells the arms apart can serve.
    spare = [values for values in columns if values.guess.reason == _ALL_DIFFERENT]
    unnamed = not having(columns, "name")
    serving = [v for v in spare if v.column == 0 or all(map(_CODE.fullmatch, v.texts))]
    if not having(columns, "id") and (serving := serving or (spare if unnamed else [])):
        serving[0].guess = Guess("id", _ALL_DIFFERENT)
        spare.remove(serving[0])
    # Measures such as `1h 57m` differ for every arm too.
    worded = [values for values in spare if not all(text[0].isdigit() for text in values.filled)]
    if unnamed and worded:
        worded[0].guess = Guess("name", _ALL_DIFFERENT)
    # A remake shares its title, whatever the column is called.
    first = next((values for values in columns if values.guess.role != "ignored"), columns[0])
    labels = first.guess in (_CATEGORY, _RARE_LABELS) and not first.asked_for
    if labels and not having(columns, "id", "name") and _mostly_distinct(first, share=0.8):
        first.guess = Guess("name", "text that differs for nearly every arm")


def _guess_id(columns: list[Values]) -> Values | None:
    named = {words(values.label): values for values in reversed(columns)}
    if sure := next((name for name in vocabulary.SURE_IDS if name in named), None):
        return named[sure]
    candidates = [values for values in columns if is_id_name(values.label) and values.filled]
    candidates.sort(key=lambda values: words(values.label) not in ("arm", "sku", "variant_id"))
    # A column with a few repeats is still the id, and the repeats are the error to report.
    if found := next(filter(_mostly_distinct, candidates), None):
        return found
    first = next((values for values in columns if values.filled), None)
    if first is None or any(first.table.names[: first.column]):
        return None
    name, unique = first.name, len(set(first.filled)) == len(first.texts)
    # A data frame is saved with its index first, under no name.
    serial = ending(name) in vocabulary.SERIAL_ENDINGS if name else not _counts_rows(first)
    return first if first in candidates or (unique and serial) else None


def _guess_name(columns: list[Values]) -> Values | None:
    named = {words(values.label): values for values in reversed(columns) if values.filled}
    # Headlines that repeat are a feature, unless the column is called name outright.
    for name in vocabulary.NAMES:
        if name in named and (name == "name" or _mostly_distinct(named[name])):
            return named[name]
    ends_so = (values for values in columns if ending(values.label) in ("name", "title"))
    return next(filter(_mostly_distinct, ends_so), None)


def _not_a_feature(values: Values) -> Guess | None:
    name, filled = values.name, values.filled
    if _INDEX_NAME.fullmatch(words(name)) and (_counts_rows(values) or _holds_places(values)):
        return Guess("ignored", "row numbers")
    if not name:
        values.warn("unnamed_column", f"has values such as {quoted(filled[0])} but no header")
        return Guess("ignored", "no header")
    if words(name) == "payload":
        return _STRUCTURE
    if is_id_name(name) and not _repeats_enough(filled, few=0):
        return Guess("payload", "a further id")
    # `comments` may count them, and `Note` is a rating in French and German.
    if ending(name) in vocabulary.PROSE_ENDINGS and not all(map(looks_numeric, filled)):
        return Guess("payload", "free text")
    for pattern, reason in ((_LINK, "links"), (_DATE, "dates")):
        sample = filled[:200]
        if 2 * sum(bool(pattern.fullmatch(text[:500])) for text in sample) > len(sample):
            return Guess("payload", reason)
    if ending(name) in vocabulary.DATE_ENDINGS and all(map(_DAY_NUMBER.fullmatch, filled)):
        return Guess("payload", "dates")
    distinct = set(values.texts)
    if len(distinct) <= _FEW_LEVELS and len(set(map(folded, distinct))) == 1:
        return Guess("payload", "the same for every arm")
    return None


def _as_list(values: Values) -> Guess | None:
    last_word, filled = ending(_REMARK.sub("", values.label)), values.filled
    counts = words(values.label).partition("_")[0] in vocabulary.COUNTING
    called_tags = last_word in vocabulary.TAG_ENDINGS and not counts
    called_labels = last_word in vocabulary.LABEL_ENDINGS and not counts
    called_vector = last_word in vocabulary.VECTOR_ENDINGS
    if any(map(holds_objects, filled)):
        return _as_objects(values, called_tags or called_labels)
    mostly_numbers = sum(map(bool, values.readings)) > len(values.words_among_numbers)
    if mostly_numbers and not called_vector:
        # `28,12` under `genre_ids` is two genres.
        listed = (called_tags or called_labels) and any(map(_WHOLE_NUMBERS.fullmatch, filled))
        return _TAGS if listed else None

    vectors = [vector for text in filled[:200] if (vector := read_vector(text))]
    lengths = set(map(len, vectors))
    several = lengths != {1} or (called_vector and is_bracketed(filled[0]))
    if several and 2 * len(vectors) > len(filled[:200]):
        fractions = any(not entry.is_integer() for vector in vectors for entry in vector)
        # `3|17` beside `4` are the numbers of tags, and `030 1234` is a telephone number.
        even = len(lengths) == 1 and (
            is_bracketed(filled[0]) or not any(map(_PADDED.match, filled))
        )
        codes = not (called_vector or fractions) and all(map(_could_be_codes, vectors))
        if (called_vector or fractions or even) and not (codes and (called_tags or called_labels)):
            if codes:
                values.warn(
                    "looks_like_code",
                    "has lists of whole numbers, read as amounts; make it tags if they are codes",
                )
            return Guess("vector", "a list of numbers in each cell")
    if mostly_numbers:
        return None

    separator = tag_separator(values)
    as_lists = all(is_bracketed(t) and (t[0] != "(" or t[1] in "'\")") for t in filled)
    if not (separator or as_lists):
        return None
    if not (as_lists or called_tags or values.asked_for) and _is_worded_amount(values, separator):
        return None
    if sum(text.count(separator or ",") for text in filled) > MAX_CELLS:
        return None  # More tags than any matrix could hold.
    tags = [own for own in split_tags(values) if own]
    uses = Counter(tag for own in tags for tag in set(own))
    shared = sum(uses.values()) > len(uses)
    short = all(len(tag) <= 60 for tag in uses)
    if as_lists or separator == "|":
        likely = values.asked_for or (shared and short)
    else:
        # Commas also join `Austin, TX` and sentences, whose parts are no more alike than wholes.
        varied = len(set(map(len, tags))) > 1
        likely = varied and short and shared and len(uses) <= len(set(filled)) + 1
        likely = likely and _repeats_enough([tag for own in tags for tag in own])
        likely = likely or (short and _mix_freely(tags, called_labels))
        if separator == "\n":
            likely = likely or (short and shared and (values.asked_for or min(uses.values()) > 1))
    return _TAGS if likely or called_tags else None


def _is_worded_amount(values: Values, separator: str | None) -> bool:
    """Whether the cells are like `19,90 € inkl. MwSt.`, whose comma separates nothing."""
    if not all(map(_DIGIT.search, values.filled)):
        return False
    if separator != ",":
        return is_price_name(ending(values.label))
    return _holds_prices(values) or not any(map(_COMMA_OUTSIDE_NUMBER.search, values.filled))


def _holds_prices(values: Values) -> bool:
    texts = [values.texts[row] for row in values.words_among_numbers]
    named = is_price_name(ending(values.label))
    return bool(texts) and all(map(_DIGIT.search if named else holds_price, texts))


def _could_be_lists(numbers: list[str]) -> bool:
    """Whether what follows a comma also leads a cell, as in `38,40`, `40,42` and `42`."""
    cells = [text.split(",") for text in set(numbers)]
    parts = [part for own in cells for part in own]
    if not all(part.isdecimal() and part[0] != "0" for part in parts):
        return False
    later = {part for own in cells for part in own[1:]}
    rising = all(int(a) < int(b) for own in cells for a, b in pairwise(own))
    alike = len(set(map(len, parts))) == 1 < len(parts[0])
    leading = later & {own[0] for own in cells}
    return (rising or alike) and 1 < len(later) <= 2 * len(leading)


def _as_objects(values: Values, called_tags: bool) -> Guess:
    """Lists such as `[{"id": 80, "name": "Crime"}]` are tags, unlike lists of whole records."""
    tags = split_tags(values)
    small = all(text.count(":") <= 4 * text.count("{") for text in values.filled)
    named = None not in tags and (called_tags or small)
    repeat = named and _repeats_enough([tag for own in tags for tag in own or ()])
    return _TAGS if values.asked_for or repeat or (named and called_tags) else _STRUCTURE


def _mix_freely(tags: list[list[str]], called_labels: bool) -> bool:
    """Whether parts recur in different cells, and not in one fixed place as `TX` does."""
    cells = set(map(tuple, tags))
    if called_labels:
        return any(n > 1 for n in Counter(tag for own in cells for tag in set(own)).values())
    places = Counter(tag for tag, _ in {(tag, at) for own in cells for at, tag in enumerate(own)})
    moving = sum(count > 1 for count in places.values())
    return moving > 1 and 4 * moving >= len(places)


def _could_be_codes(vector: list[float]) -> bool:
    return min(vector) > 0 and len(set(vector)) == len(vector)


def _as_number(values: Values) -> Guess | None:
    other, readings = values.words_among_numbers, values.readings
    numbers = [text for text, reading in zip(values.texts, readings, strict=True) if reading]
    if len(other) > len(numbers) or not numbers:
        if _holds_prices(values):
            example = quoted(values.texts[other[0]])
            values.warn("mixed_values", f"has prices such as {example}, which are not numbers")
        return None

    texts = numbers + [values.texts[row] for row in other]
    if code := _sign_of_code(values, texts):
        role: Role = "category" if values.asked_for or _repeats_enough(texts) else "payload"
        values.warn(
            "looks_like_code",
            f"looks like codes ({code}), so its role is {role}; make it number if they are amounts",
        )
        return Guess(role, "numbers that look like codes")

    odd = other[0] if other else odd_unit(readings)
    if odd is not None:
        # Sizes and age ratings mix numbers with words. One word among amounts is a slip.
        uses = Counter(texts)
        levels = _repeats_enough(texts, few=0) and any(uses[values.texts[row]] > 1 for row in other)
        scale = ending(values.label) in vocabulary.SCALE_ENDINGS
        scale = scale or words(values.label).startswith("option")
        if levels or scale or not other or len(other) == len(numbers):
            guess = _as_text(values)
            values.warn(
                "mixed_values",
                f"holds numbers, but {quoted(values.texts[odd])} on {values.place(odd)} is not one "
                f"or has another unit, so its role is {guess.role}",
            )
            return guess
    elif len(texts) > 4 and _counts_rows(values):
        values.warn(
            "looks_like_code", "counts the rows; ignore it unless the order means something"
        )
    elif not is_price_name(values.label) and _could_be_lists(numbers):
        example = quoted(next(text for text in numbers if "," in text))
        values.warn(
            "looks_like_code", f"has {example}, read as one amount; make it tags if it is a list"
        )
    return Guess("number", "numbers")


def _as_text(values: Values) -> Guess:
    filled = values.filled
    wordy = sum(len(text.split()) for text in filled) > 6 * len(filled)
    repeats = _repeats_enough(list(map(folded, filled)), few=0 if wordy else _FEW_LEVELS)
    if values.asked_for or repeats or all(truth_of(text) is not None for text in filled):
        return _CATEGORY
    if wordy:
        return Guess("payload", "free text")
    if len(set(filled)) == len(values.texts):
        return Guess("payload", _ALL_DIFFERENT)
    return _RARE_LABELS


def _sign_of_code(values: Values, texts: list[str]) -> str | None:
    if not all(text.removesuffix(".0").isdigit() for text in texts):
        return None
    if padded := next(filter(_PADDED.match, texts), None):
        return f"{quoted(padded)} has a leading zero"
    name = values.label
    if ending(name) in vocabulary.CODE_ENDINGS or is_id_name(name) or name.endswith("#"):
        return "by its name"
    lengths = set(map(len, texts))
    if len(lengths) == 1 and min(lengths) >= 8 and not all(t.endswith("000") for t in texts):
        return f"all have {min(lengths)} digits"
    return None


def _counts_rows(values: Values) -> bool:
    rows = range(len(values.texts))
    return any(all(values.texts[row] == str(row + first) for row in rows) for first in (0, 1))


def _holds_places(values: Values) -> bool:
    """A list keeps its row numbers when it is sorted anew, or some of its rows are removed."""
    places = [r.with_point or 0.0 for r in values.readings if r]
    whole = all(place.is_integer() and 0 <= place <= 2 * len(values.texts) for place in places)
    return whole and len(set(places)) == len(places) > len(values.texts) / 2


def _mostly_distinct(values: Values, share: float = 0.5) -> bool:
    return len(set(map(folded, values.filled))) > share * len(values.texts)


def _repeats_enough(texts: list[str], few: int = _FEW_LEVELS) -> bool:
    levels = len(set(texts))
    return levels < len(texts) and levels <= max(few, len(texts) / 2)
