"""Erasing units and pruning old rows."""

from fastapi import APIRouter

router = APIRouter(tags=["erasure"])
