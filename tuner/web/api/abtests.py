"""A team's ordinary A/B tests."""

from fastapi import APIRouter

router = APIRouter(tags=["abtests"])
