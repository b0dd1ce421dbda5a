"""Lists straight from the local data folder. A private server would double their time."""

import gc
import json
import os
import sys
from pathlib import Path
from typing import Any

from glmserve.cli.terminal import Json
from glmserve.environment import skip_pydantic_plugins

KINDS = ("jobs", "models")
"""Those that are in the database alone."""


def stored_page(data_dir: Path | None, kind: str, query: dict[str, Any]) -> Json:
    """What the API's route would answer."""
    if "pydantic" not in sys.modules:  # Otherwise the process has other work too.
        gc.disable()
        skip_pydantic_plugins(os.environ)
        from glmserve.documented import build_schemas_on_demand

        build_schemas_on_demand()
    from glmserve.api.validation import validated
    from glmserve.schemas.filters import JobQuery, ModelQuery
    from glmserve.settings import read_settings
    from glmserve.store.documents import to_json
    from glmserve.store.store import Store

    as_sent = {key: str(value) for key, value in query.items()}
    wanted: Any = validated(JobQuery if kind == "jobs" else ModelQuery, as_sent)
    with Store(read_settings(data_dir=data_dir)) as store:
        return json.loads(to_json(getattr(store, kind).page(wanted.offset, wanted.limit, wanted)))
