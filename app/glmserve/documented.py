"""The base of every pydantic class whose fields are described by their docstrings."""

import warnings

from pydantic import BaseModel, ConfigDict
from pydantic.warnings import UnsupportedFieldAttributeWarning


class Documented(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


def build_schemas_on_demand() -> None:
    """For a process that shows no documentation, and uses few of the classes that it imports.

    Reading their source and building their validators would be a third of its start. This holds
    for the classes that are defined from now on, FastAPI's too.
    """
    Documented.model_config["use_attribute_docstrings"] = False
    for base in (BaseModel, Documented):
        base.model_config["defer_build"] = True
    # FastAPI silences this, but only around the moment at which it expects the building.
    warnings.simplefilter("ignore", UnsupportedFieldAttributeWarning)
