"""The families. Each is one class, and all that is known of it elsewhere is read from there."""

from glmserve.model.families.base import Family
from glmserve.model.families.classes import Binomial, Multinomial
from glmserve.model.families.cox import Cox
from glmserve.model.families.gaussian import Gaussian
from glmserve.model.families.negative_binomial import NegativeBinomial
from glmserve.model.families.quantile import Quantile
from glmserve.model.families.shares import Shares
from glmserve.model.families.tweedie import Gamma, Poisson, Tweedie

__all__ = ["FAMILIES", "SHARES", "Family", "families_taking", "family_of"]

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (
        Gaussian(),
        Binomial(),
        Multinomial(),
        Poisson(),
        NegativeBinomial(),
        Gamma(),
        Tweedie(),
        Quantile(),
        Cox(),
    )
}
SHARES = Shares()
"""It goes by the name binomial too. A model of it has a `total_column`."""


def family_of(name: str, document: object) -> Family:
    """With the parameters that a spec or a predictor gives it."""
    if name == SHARES.name and getattr(document, "total_column", None):
        return SHARES
    family = FAMILIES[name]
    given = {
        field: getattr(document, field, None) for field in (*family.parameters, *family.estimates)
    }
    return type(family)(**given) if given else family


def families_taking(field: str) -> list[str]:
    return [name for name, family in FAMILIES.items() if family.takes(field)]
