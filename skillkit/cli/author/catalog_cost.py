"""What the skills that were validated would add to every request to a model."""

from collections.abc import Sequence
from dataclasses import dataclass

from skillkit.bundle.validation.targets import Target
from skillkit.cli.output import result

_COSTLIEST_SHOWN = 5


@dataclass(frozen=True)
class EntryCost:
    name: str
    path: str
    tokens: int


@dataclass(frozen=True)
class CatalogCost:
    tokens: int
    costliest: Sequence[EntryCost]

    @classmethod
    def of(cls, entries: Sequence[EntryCost]) -> "CatalogCost":
        ranked = sorted(entries, key=lambda entry: -entry.tokens)
        return cls(sum(entry.tokens for entry in entries), ranked[:_COSTLIEST_SHOWN])


def print_cost(cost: CatalogCost, targets: Sequence[Target]) -> None:
    if not cost.costliest:
        return
    result(f"Catalog: about {cost.tokens:,} tokens in every request")
    if len(cost.costliest) > 1:
        result("  Costliest: " + ", ".join(f"{e.name} ({e.tokens:,})" for e in cost.costliest))
    for target in targets:
        if (budget := target.catalog_tokens) and cost.tokens > budget:
            result(f"  Past about {budget:,}, {target.title} cuts descriptions, then omits skills.")
