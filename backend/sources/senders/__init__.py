"""A module for each sender: its signature, its event's id and type, and its default mapping."""

from backend.sources.mapping import Expressions
from backend.sources.senders import segment, shopify, standard, stripe

SCHEMES = {
    "standard": standard.SCHEME,
    "stripe": stripe.SCHEME,
    "shopify": shopify.SCHEME,
    "segment": segment.SCHEME,
}


def is_payment_source(scheme: str, mapping: Expressions) -> bool:
    """Segment carries any kind of event, so it is one only while it is mapped to orders."""
    if scheme == "segment":
        return "Order Completed" in (mapping["when"] or "")
    return SCHEMES[scheme].sends_purchases
