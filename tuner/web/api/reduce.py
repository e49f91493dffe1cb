"""Reducing unit rows where they lie, and sending only Moments."""

from fastapi import APIRouter

router = APIRouter(tags=["reduce"])
