"""What a column's name suggests that it holds."""

import re
from typing import Literal, get_args

Role = Literal[
    "id",
    "name",
    "number",
    "category",
    "tags",
    "vector",
    "availability",
    "payload",
    "ignored",
    "prior_mean",
    "prior_weight",
]
ROLES: tuple[Role, ...] = get_args(Role)
FEATURE_ROLES: tuple[Role, ...] = ("number", "category", "tags", "vector")


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# Whole names, in order of preference.
SURE_IDS = _names("arm_id id")
IDS = (*SURE_IDS, *_names("arm sku variant_id item_id product_id slug handle key code"))
NAMES = _names("name title label headline titel titre nom nombre titolo título bezeichnung")
REWARDS = _names("reward value rating outcome score stars converted clicked revenue amount")
MEANS = _names("mean average avg mean_reward guess guessed_mean rate ctr conversion_rate")
COUNTS = _names("count n frequency freq times observations")
SUCCESSES = _names("successes conversions clicks orders purchases")
TRIALS = _names("trials visitors impressions views sessions visits")

# Last words of a name.
ID_ENDINGS = _names("id sku uuid guid isbn ean upc gtin asin barcode mpn slug handle")
CODE_ENDINGS = _names(
    "code zip zipcode postcode plz phone category type group class cluster segment "
    "brand store region department genre colour color no nr number nummer ref reference"
)
TAG_ENDINGS = _names(
    "tags genres categories keywords labels topics ids codes sizes kategorien grössen"
)
# One label or several: the cells decide.
LABEL_ENDINGS = _names("tag genre category keyword topic")
# Scales on which numbers and words stand side by side: 12, 15 and PG.
SCALE_ENDINGS = _names("size cert certificate certification rated")
VECTOR_ENDINGS = _names("features vector embedding embeddings vec emb")
PROSE_ENDINGS = _names("description notes note summary comment comments remarks overview synopsis")
DATE_ENDINGS = _names("date at on released created updated published added")
# These say id only of a first column, in a file that has no other.
SERIAL_ENDINGS = _names("no nr number nummer artikelnummer ref reference item product variant code")

# The key of an object's label, in order of preference.
LABEL_KEYS = (*NAMES, *LABEL_ENDINGS, *_names("value text description slug"))

# First words of a count's name, as in `num_tags`.
COUNTING = _names("n no num number count total")

# First words of an id's name, when it is not an arm's.
OTHER_SUBJECTS = _names("user customer visitor session suggestion order event rating review")

_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")
_PRICE = re.compile(r"price|preis|prix|precio|prezzo|prijs|pre[cç]o\b|pris\b|\bcena|цена|[価价]格")
_WORD = re.compile(r"[^\W_]+")


def words(name: str) -> str:
    """`Movie ID`, `movieId` and `movie-id` are all `movie_id`."""
    return "_".join(_WORD.findall(_WORD_START.sub(" ", name).casefold()))


def ending(name: str) -> str:
    """The last word, without a number after it: `isbn` for `ISBN-13`."""
    return words(name).rstrip("0123456789_").rpartition("_")[2]


def is_id_name(name: str) -> bool:
    compact = words(name)
    return compact in IDS or ending(name) in ID_ENDINGS or compact in _JOINED_IDS


def is_price_name(name: str) -> bool:
    return _PRICE.search(words(name).replace("_", " ")) is not None


def is_heading(text: str) -> bool:
    """Whether a cell says what a header would say."""
    return is_sure_heading(text) or (
        len(text) <= 40 and words(text) in (*IDS, *NAMES, "reward", "rating", "mean")
    )


def is_sure_heading(text: str) -> bool:
    """Whether a row of data would not say it too, as it might say `Key` or `Door handle`."""
    if len(text) > 40 or any(character.isdigit() or character in ",;|\t" for character in text):
        return False
    return ending(text) in ("id", "sku") or words(text) in ("name", "reward", *_JOINED_IDS)


# MOVIEID and movieid have no word boundary, and `paid` and `hybrid` are not ids.
_JOINED_IDS = {f"{noun}id" for noun in _names("arm item product movie film book variant article")}
