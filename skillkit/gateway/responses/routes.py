"""`POST /v1/responses`."""

from fastapi import Response

from skillkit.gateway.context import ThisCaller, ThisGateway, guarded_router
from skillkit.gateway.responses.delivery import Delivery
from skillkit.gateway.responses.request import ResponseRequest
from skillkit.gateway.responses.run import Run

router = guarded_router()


@router.post("/responses")
async def create_response(
    asked: ResponseRequest, caller: ThisCaller, gateway: ThisGateway
) -> Response:
    return Delivery(
        lambda publish: Run(asked, caller, gateway, publish).respond(), stream=asked.stream
    )
