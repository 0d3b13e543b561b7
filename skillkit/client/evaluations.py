"""The eval results that a registry holds for a version."""

from skillkit import wire
from skillkit.client.registry import RegistryClient, version_path


def of_version(client: RegistryClient, version: wire.Version) -> list[wire.Evaluation]:
    """Newest first, and none that is of other content."""
    held = client.call(wire.Evaluations, "GET", version_path(version, "evaluations"))
    return [each for each in held.data if each.digest == version.digest]


def attach(
    client: RegistryClient, version: wire.Version, result: wire.NewEvaluation
) -> wire.Evaluation:
    path = version_path(version, "evaluations")
    return client.call(wire.Evaluation, "POST", path, json=result.model_dump(mode="json"))
