"""What people expected, scored against what happened."""

from fastapi import APIRouter

router = APIRouter(tags=["forecasts"])
