"""The variables that the service's processes need before their libraries load."""

from collections.abc import MutableMapping


def free_arrow_memory_at_once(variables: MutableMapping[str, str]) -> None:
    """Arrow's own allocator holds on to it, so a server's size would creep up with uploads."""
    variables.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
