"""Limits on arms, which the API's schemas and the catalog reader both enforce."""

MAX_ID = 256  # characters
MAX_TEXT = 1_000  # characters in a name or a label
MAX_MAGNITUDE = 1e50  # sums of products of such numbers stay finite
MAX_PAYLOAD_BYTES = 16_384
MAX_PRIORS = 100_000  # ids; those of other arms are skipped, so a past catalog may be larger
