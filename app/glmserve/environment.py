"""What the service's processes settle before they use their libraries."""

import sys
from collections.abc import MutableMapping


def free_arrow_memory_at_once(variables: MutableMapping[str, str]) -> None:
    """Arrow's own allocator holds on to it, so a server's size would creep up with uploads."""
    variables.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def skip_pydantic_plugins(variables: MutableMapping[str, str]) -> None:
    """Looking for them reads every installed package's metadata, while a person waits."""
    variables.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")


class _NoPandas:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def keep_pandas_out_of_arrow() -> None:
    """Arrow would import it, only to ask whether a list is a Series. It tries just once."""
    import pyarrow

    sys.meta_path.insert(0, finder := _NoPandas())
    pyarrow.array([])
    sys.meta_path.remove(finder)
