"""The /models routes: documents, their versions and their boundaries."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Path, Query, Response

from decisor.api import schemas
from decisor.api.call import Call, ThisCall
from decisor.api.contract import Access, Contract
from decisor.api.query import validate
from decisor.api.responses import JSON, json_response, written_response
from decisor.errors import InvalidError, excerpt
from decisor.models import Document
from decisor.operations.names import MAX_VERSION

router = APIRouter(prefix="/models", tags=["Models"])

Number = Annotated[int, Path(ge=1, le=MAX_VERSION)]
Version = Annotated[
    int | None, Query(ge=1, le=MAX_VERSION, description="Default: the live version.")
]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most entries on a page.")]
Cursor = Annotated[str | None, Query(description="`next`, from the page before.")]

_EXAMPLE = {
    "kind": "knn",
    "k": 3,
    "samples": [[0, 0], [1, 0], [5, 5], [6, 5]],
    "labels": ["low", "low", "high", "high"],
}
_WRITE = Contract(answer=schemas.Summary, guarded=True, path_examples={"name": "mine"})
_STORE = replace(_WRITE, body=Document, example=_EXAMPLE, creates=True)


@router.get("", summary="List the models, by name")
@Contract(access=Access.CLASSIFY, answer=schemas.ModelPage)
async def list_models(
    call: ThisCall,
    limit: Limit = 100,
    cursor: Cursor = None,
    kind: Literal["linear", "distance", "knn", "bayes"] | None = None,
) -> Response:
    models, following = await call.store(call.service.catalog.models, limit, cursor, kind)
    return json_response({"models": models, "next": following})


@router.post("", summary="Create a model from a document with a name", status_code=201)
@replace(_STORE, example={"name": "mine", **_EXAMPLE}, creates=False, guarded=False)
async def create_model(call: ThisCall) -> Response:
    """Answers 409 if the name is taken."""
    return written_response(await call.store(call.service.catalog.create, await _object(call)))


@router.put("/{name}", summary="Create a model, or replace it with a new version")
@_STORE
async def put_model(call: ThisCall, name: str) -> Response:
    """Once this is answered, the version is on disk and every replica serves it."""
    document = await _object(call)
    return written_response(
        await call.store(call.service.catalog.put, name, document, call.preconditions)
    )


@router.get("/{name}", summary="Read a model's document")
@Contract(answer=Document)
async def get_model(call: ThisCall, name: str, version: Version = None) -> Response:
    """With `name`, `version` and `created_at`. It can be PUT back as it is, under any name."""
    catalog = call.service.catalog
    if held := call.header("if-none-match"):
        _, etag = await call.store(catalog.summary_and_etag, name, version)
        if etag in held:
            return Response(status_code=304, headers={"etag": etag})
    async with call.service.exporting:
        document, etag = await call.store(catalog.document, name, version)
        response = await call.run(json_response, document, headers={"etag": etag})
        call.hold(len(response.body))
    return response


@router.get("/{name}/summary", summary="Read a model's classes, features and settings")
@Contract(access=Access.CLASSIFY, answer=schemas.Summary)
async def get_summary(call: ThisCall, name: str, version: Version = None) -> Response:
    summary, etag = await call.store(call.service.catalog.summary_and_etag, name, version)
    return json_response(summary, headers={"etag": etag})


@router.patch("/{name}", summary="Change some fields, as a new version")
@replace(
    _WRITE,
    body={"type": "object", "description": "An RFC 7396 merge patch: null removes a field."},
    body_media=["application/merge-patch+json", JSON],
    example={"k": 1},
)
async def patch_model(call: ThisCall, name: str) -> Response:
    """The patched document is validated as a whole."""
    patch = await _object(call)
    return written_response(
        await call.store(call.service.catalog.patch, name, patch, call.preconditions)
    )


@router.get("/{name}/versions", summary="List a model's versions")
@Contract(access=Access.CLASSIFY, answer=schemas.VersionPage)
async def list_versions(
    call: ThisCall, name: str, limit: Limit = 100, cursor: Cursor = None
) -> Response:
    versions, following = await call.store(call.service.catalog.versions, name, limit, cursor)
    return json_response({"versions": versions, "next": following})


@router.post("/{name}/rollback", summary="Make an earlier version the newest again")
@replace(_WRITE, body=schemas.Rollback, example={"version": 1})
async def rollback_model(call: ThisCall, name: str) -> Response:
    version = validate(schemas.Rollback, await _object(call)).version
    written = await call.store(call.service.catalog.rollback, name, version, call.preconditions)
    return written_response(written)


@router.put("/{name}/versions/{version}", summary="Restore an exported version")
@replace(_STORE, guarded=False, path_examples={"name": "mine", "version": 20})
async def restore_version(call: ThisCall, name: str, version: Number) -> Response:
    """Keeps its number and `created_at`. A used number is never given other content (409)."""
    document = await _object(call)
    return written_response(await call.store(call.service.catalog.restore, name, version, document))


@router.delete("/{name}/versions/{version}", summary="Delete an old version", status_code=204)
@replace(_WRITE, answer=None)
async def prune_version(call: ThisCall, name: str, version: Number) -> Response:
    """The live version cannot be deleted (409)."""
    await call.store(call.service.catalog.prune, name, version, call.preconditions)
    return Response(status_code=204)


@router.delete("/{name}", summary="Delete a model and all its versions", status_code=204)
@replace(_WRITE, answer=None)
async def delete_model(call: ThisCall, name: str) -> Response:
    await call.store(call.service.catalog.delete, name, call.preconditions)
    return Response(status_code=204)


@router.get("/{name}/boundaries", summary="The equations of the decision boundaries")
@Contract(answer=schemas.Boundaries)
async def get_boundaries(call: ThisCall, name: str, version: Version = None) -> Response:
    """For linear models, one Euclidean prototype a class, and Gaussians with one covariance."""
    served = await call.model(name, version)
    boundaries = await call.run(served.classifier.boundaries, call.service.limits)
    answer = {"model": name, "version": served.version, "boundaries": boundaries}
    return await call.run(json_response, answer)


async def _object(call: Call) -> dict[str, Any]:
    value = await call.json()
    if not isinstance(value, dict):
        found = "a list" if hasattr(value, "shape") else excerpt(value)
        raise InvalidError(f"The body must be a JSON object, not {found}.")
    return value
