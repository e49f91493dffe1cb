"""Reviews."""

from typing import Annotated

from fastapi import APIRouter, Body, Query

from tuner.reviews import decide, propose, records
from tuner.reviews import models as api
from tuner.web.calls import Approving, Before, Id, Reading

router = APIRouter(prefix="/programs/{program}/reviews", tags=["reviews"])


@router.get("")
def list_reviews(
    call: Reading, limit: Annotated[int, Query(ge=1, le=1000)] = 100, before: Before = None
) -> api.Reviews:
    """Newest first. Only a pending review comes with its curves and readings."""
    call.ticker.renew_review(call.name)
    return records.listing(call.home, call.program, limit, before)


@router.post("", status_code=201)
def open_review(call: Approving) -> api.Review:
    """Now, instead of waiting for the review day. It supersedes a pending one."""
    if call.program.stale:
        call.ticker.catch_up(call.name)
    review = propose.open_review(call.home, call.name, call.actor)
    call.ticker.request(call.name)  # to announce it
    return review


@router.get("/{review_id}")
def get_review(call: Reading, review_id: Id) -> api.Review:
    call.ticker.renew_review(call.name)
    return records.get(call.home, call.program, review_id)


@router.post("/{review_id}/preview")
def preview_review(call: Reading, review_id: Id, amendments: api.Amendments) -> api.Outlook:
    """The predicted effect and guardrails of approving with amendments. It changes nothing."""
    call.ticker.renew_review(call.name)
    return decide.preview(call.home, call.program, review_id, amendments)


@router.post("/{review_id}/approve")
def approve_review(
    call: Approving, review_id: Id, approval: Annotated[api.Approval, Body(default_factory=api.Approval)]
) -> api.Review:
    """Blockers and guardrails are checked again, on today's evidence."""
    if call.program.stale:
        call.ticker.catch_up(call.name)
    call.ticker.renew_review(call.name)
    return decide.approve(call.home, call.program, review_id, approval, call.actor)


@router.post("/{review_id}/reject")
def reject_review(
    call: Approving, review_id: Id, rejection: Annotated[api.Rejection, Body(default_factory=api.Rejection)]
) -> api.Review:
    return decide.reject(call.home, call.program, review_id, rejection, call.actor)
