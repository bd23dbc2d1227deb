"""The /models routes: documents, their versions and their boundaries."""

from functools import partial
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from decisor.api import schemas
from decisor.api.access import Access
from decisor.api.call import Call
from decisor.api.query import invalid_option, validate
from decisor.api.responses import JSON, Response, json_response, written_response
from decisor.api.routing import Route
from decisor.api.schemas import Cursor, Kind, Limit, Live, Version, VersionOption, VersionOrAlias
from decisor.fields import Labels
from decisor.formats import binary_document
from decisor.model_files import model_file_type
from decisor.models import Document
from decisor.models.document import visible_summary

_NAMES = {"type": "array", "items": {"type": "string"}}  # so that a query may list them: a,b
_EXAMPLE = {
    "kind": "knn",
    "k": 3,
    "samples": [[0, 0], [1, 0], [5, 5], [6, 5]],
    "labels": ["low", "low", "high", "high"],
}


class _PatchBase(schemas.Request):
    version: VersionOrAlias


WithProvenance = Annotated[
    bool, Field(description="Add the version's author, origin and report, as an export does.")
]
route = partial(Route, tag="Models")
listing = partial(route, access=Access.CLASSIFY)
write = partial(route, answer=schemas.Stored, conditional=True, parameter_examples={"name": "mine"})
store = partial(
    write,
    body=Document,
    body_media=(JSON, binary_document.MEDIA_TYPE),
    example=_EXAMPLE,
    statuses=(200, 201),
)
delete = partial(write, answer=None, statuses=(204,))


class ModelFileNames(schemas.Shape):
    classes: Annotated[Labels, WithJsonSchema(_NAMES)] | None = Field(
        None,
        description="For a model file: a name for each class, in order. Default 0, 1, … For "
        "integers or booleans, give a JSON list.",
    )
    features: list[str] | None = Field(
        None, description="For a model file: a name for each feature, in place of the file's."
    )


@listing("GET /models", "List the models, by name", answer=schemas.ModelPage)
async def list_models(
    call: Call, limit: Limit = 100, cursor: Cursor = None, kind: Kind | None = None
) -> Response:
    allowed = call.caller.name_pattern
    page, following = await call.read(call.service.catalog.models, limit, cursor, kind, allowed)
    models = [visible_summary(summary, call.sees_training_data) for summary in page]
    return json_response({"models": models, "next": following})


@store(
    "POST /models",
    "Create a model from a document with a name",
    example={"name": "mine", **_EXAMPLE},
    body_media=(JSON,),
    statuses=(201,),
    conditional=False,
)
async def create_model(call: Call, live: Live = True) -> Response:
    """Answers 409 if the name is taken."""
    document = await call.json_object()
    create, options = call.service.catalog.create, call.write_options(live)
    written = await call.write(str(document.get("name")), create, document, options)
    return written_response(written)


@store(
    "PUT /models/{name}",
    "Create a model, or replace it with a new version",
    query=(ModelFileNames,),
    body_media=(JSON, binary_document.MEDIA_TYPE, "application/octet-stream"),
)
async def put_model(call: Call, name: str, live: Live = True) -> Response:
    """Once this is answered, the version is on disk and every replica serves it.

    The body may also be LightGBM's text or XGBoost's JSON model file, which is stored as `trees`.
    """
    document = await _document(call)
    written = await call.write(
        name, call.service.catalog.put, name, document, call.write_options(live)
    )
    return written_response(written)


@route("GET /models/{name}", "Read a model's document", answer=Document)
async def get_model(
    call: Call, name: str, version: VersionOption = None, provenance: WithProvenance = False
) -> Response:
    """With `name`, `version` and `created_at`. It can be PUT back as it is, under any name."""
    catalog = call.service.catalog
    if call.header("if-none-match"):
        _, etag = await call.read(catalog.summary_and_etag, name, version)
        if call.has_cached(etag):
            return Response(headers={"etag": etag}, status=304)
    async with call.service.scheduler.exporting:
        document, etag = await call.read(catalog.document, name, version, provenance)
        response = await call.compute(json_response, document, {"etag": etag})
        call.reserve(len(response.body))
    return response


@listing(
    "GET /models/{name}/summary",
    "Read a model's classes, features and settings",
    answer=schemas.Summary,
)
async def get_summary(call: Call, name: str, version: VersionOption = None) -> Response:
    summary, etag = await call.read(call.service.catalog.summary_and_etag, name, version)
    headers = {"etag": etag, "vary": "authorization"}  # a classify key is told less
    if call.has_cached(etag):
        return Response(headers=headers, status=304)
    return json_response(visible_summary(summary, call.sees_training_data), headers)


@write(
    "PATCH /models/{name}",
    "Change some fields, as a new version",
    body={"type": "object", "description": "An RFC 7396 merge patch: null removes a field."},
    body_media=("application/merge-patch+json", JSON),
    example={"k": 1},
)
async def patch_model(
    call: Call, name: str, version: VersionOption = None, live: Live = True
) -> Response:
    """It starts from the live version, or from `version`. The result is validated as a whole."""
    patch = await call.json_object()
    # In a document that was read back, `version` comes with `created_at` and is no request.
    if version is None and patch.get("version") is not None and "created_at" not in patch:
        version = validate(_PatchBase, {"version": patch["version"]}).version
    written = await call.write(
        name, call.service.catalog.patch, name, patch, call.write_options(live), version
    )
    return written_response(written)


@listing("GET /models/{name}/versions", "List a model's versions", answer=schemas.VersionPage)
async def list_versions(
    call: Call, name: str, limit: Limit = 100, cursor: Cursor = None
) -> Response:
    page, following = await call.read(call.service.catalog.versions, name, limit, cursor)
    versions = [visible_summary(summary, call.sees_training_data) for summary in page]
    return json_response({"versions": versions, "next": following})


@write(
    "POST /models/{name}/rollback",
    "Store a copy of an earlier version",
    body=schemas.Rollback,
    example={"version": 1},
)
async def rollback_model(call: Call, name: str, live: Live = True) -> Response:
    """Setting the alias `live` has the same effect, and makes no copy."""
    asked = validate(schemas.Rollback, await call.json_object())
    rollback, options = call.service.catalog.rollback, call.write_options(live and asked.live)
    return written_response(await call.write(name, rollback, name, asked.version, options))


@store(
    "PUT /models/{name}/versions/{version}",
    "Restore an exported version",
    parameter_examples={"name": "mine", "version": 20},
)
async def restore_version(call: Call, name: str, version: Version, live: Live = True) -> Response:
    """Keeps its number and `created_at`. A used number is never given other content (409).

    It goes live only if it is the newest version.
    """
    document, restore = await _document(call), call.service.catalog.restore
    written = await call.write(name, restore, name, version, document, call.write_options(live))
    return written_response(written)


@delete("DELETE /models/{name}/versions/{version}", "Delete an old version")
async def prune_version(call: Call, name: str, version: VersionOrAlias) -> Response:
    """A version that an alias, a trial or a recorded decision names cannot be deleted (409)."""
    await call.write(name, call.service.catalog.prune, name, version, call.write_options())
    return Response(status=204)


@delete("DELETE /models/{name}", "Delete a model and all its versions")
async def delete_model(call: Call, name: str, purge: bool = False) -> Response:
    """A model that has recorded decisions needs `purge=true`, which erases them too (else 409)."""
    delete = (await call.records()).purge if purge else call.service.catalog.delete
    await call.write(name, delete, name, call.write_options())
    return Response(status=204)


@route(
    "GET /models/{name}/boundaries",
    "The equations of the decision boundaries",
    answer=schemas.Boundaries,
)
async def get_boundaries(call: Call, name: str, version: VersionOption = None) -> Response:
    """For linear models, one Euclidean prototype a class, and Gaussians with one covariance."""
    served = await call.model(name, version)
    boundaries = await call.compute(served.classifier.boundaries, call.service.limits)
    answer = {"model": name, "version": served.version, "boundaries": boundaries}
    return await call.compute(json_response, answer)


async def _document(call: Call) -> dict[str, Any]:
    """The body as a document, from JSON, the binary form, or another library's model file."""
    limits, names = call.service.limits, validate(ModelFileNames, call.query)
    is_binary = call.header("content-type") == binary_document.MEDIA_TYPE
    body = await call.body(binary_document.widened(limits) if is_binary else limits)
    if model_file_type(body):
        from decisor.models.trees.importing.files import convert_file

        return await call.decode(convert_file, body, names.classes, names.features, limits)
    for name in names.model_fields_set:
        raise invalid_option(name, f"`{name}` is for a model file. Set it in the document instead.")
    if is_binary:
        return await call.decode(binary_document.decode, body, limits)
    return await call.json_object(body)
