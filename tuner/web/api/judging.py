"""Evidence to judge a result by: reference classes, segments and notes."""

from fastapi import APIRouter

router = APIRouter(tags=["judging"])
