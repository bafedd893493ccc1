"""Routes for the operator's tools."""

from fastapi import APIRouter, Request, Response
from prometheus_client.exposition import choose_encoder

from seqedge.server.api.replies import errors_in
from seqedge.server.errors import Refusal
from seqedge.server.http.parameters import Parameters, read
from seqedge.server.service import service_of

router = APIRouter(tags=["Monitoring"], responses=errors_in("error"))


@router.get("/health")
@router.head("/health", include_in_schema=False)
async def health(request: Request) -> dict[str, str]:
    if service_of(request).queue.is_closed:
        raise Refusal(503, "The server is stopping.")
    return {"status": "ok"}


@router.get("/metrics", response_class=Response)
async def metrics(request: Request) -> Response:
    """For Prometheus, which gives the key as a bearer token."""
    await read(request, Parameters)
    encode, media_type = choose_encoder(request.headers.get("accept", ""))
    return Response(encode(service_of(request).metrics.registry), media_type=media_type)
