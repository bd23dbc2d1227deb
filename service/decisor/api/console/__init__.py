"""The console at / and the API's documentation at /docs. Nothing comes from another host."""

from fastapi import APIRouter

from decisor.api.console import pages, views

router = APIRouter(routes=[*pages.router.routes, *views.router.routes])
