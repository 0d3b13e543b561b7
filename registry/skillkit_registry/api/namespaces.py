"""The routes for namespaces and their members."""

from pydantic import Field

from skillkit import wire
from skillkit.server.paging import as_page
from skillkit.wire.gate import AgentNames, MinTrials, ModelNames
from skillkit_registry.api.guard import RequestBody, ThisCaller, ThisRegistry, guarded_router
from skillkit_registry.store import members, namespaces, scopes

router = guarded_router("/v1/namespaces")


class GateChange(RequestBody):
    """The settings of `wire.EvalGate`. Zero, false or an empty list clears one."""

    eval_min_trials: MinTrials | None = None
    eval_min_pass: wire.Share | None = None
    eval_no_regression: bool | None = None
    eval_agents: AgentNames | None = None
    eval_models: ModelNames | None = None


class NamespaceRequest(GateChange):
    name: str
    public: bool = False
    require_review: bool = False
    require_eval: bool = False
    report_use: bool = False
    members: dict[str, wire.Role] = Field(
        default={}, max_length=1000, description="The first members' roles, by their IDs."
    )


class NamespaceChange(GateChange):
    public: bool | None = None
    require_review: bool | None = None
    require_eval: bool | None = None
    report_use: bool | None = None


class MemberRequest(RequestBody):
    role: wire.Role


@router.get("")
def list_namespaces(registry: ThisRegistry, caller: ThisCaller) -> wire.Page[wire.Namespace]:
    caller.require_user()
    with registry.database.read() as connection:
        return as_page(namespaces.list_namespaces(connection, caller))


@router.post("")
def create_namespace(
    registry: ThisRegistry, caller: ThisCaller, body: NamespaceRequest
) -> wire.Namespace:
    with scopes.write(registry.database, caller, scopes.namespace(body.name)) as connection:
        rules = body.model_dump(exclude={"members"})
        created = namespaces.create_namespace(connection, caller, **rules)
        for member, role in body.members.items():
            members.set_member(connection, caller, created.id, member, role)
        return created


@router.get("/{namespace}")
def get_namespace(registry: ThisRegistry, caller: ThisCaller, namespace: str) -> wire.Namespace:
    with registry.database.read() as connection:
        return namespaces.get_namespace(connection, caller, namespace)


@router.post("/{namespace}")
def update_namespace(
    registry: ThisRegistry, caller: ThisCaller, namespace: str, body: NamespaceChange
) -> wire.Namespace:
    with scopes.write(registry.database, caller, scopes.namespace(namespace)) as connection:
        return namespaces.update_namespace(connection, caller, namespace, **body.model_dump())


@router.get("/{namespace}/members")
def list_members(
    registry: ThisRegistry, caller: ThisCaller, namespace: str
) -> wire.Page[wire.Member]:
    with registry.database.read() as connection:
        return as_page(members.list_members(connection, caller, namespace))


# A group's name may hold slashes, as Keycloak's do.
@router.put("/{namespace}/members/{user:path}")
def set_member(
    registry: ThisRegistry, caller: ThisCaller, namespace: str, user: str, body: MemberRequest
) -> wire.Member:
    with scopes.write(registry.database, caller, scopes.namespace(namespace)) as connection:
        return members.set_member(connection, caller, namespace, user, body.role)


@router.delete("/{namespace}/members/{user:path}")
def remove_member(
    registry: ThisRegistry, caller: ThisCaller, namespace: str, user: str
) -> wire.Member:
    with scopes.write(registry.database, caller, scopes.namespace(namespace)) as connection:
        return members.remove_member(connection, caller, namespace, user)
