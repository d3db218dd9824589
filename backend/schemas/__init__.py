"""Field types and terms that every subject's own `schemas` share."""
