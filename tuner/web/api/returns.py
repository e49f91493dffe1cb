"""What tuning has earned."""

from fastapi import APIRouter

router = APIRouter(tags=["returns"])
